#include "server/access/audit.h"

#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {

void Audit::Record(const Visitor& visitor, const char* action, const std::string& target,
                   const std::string& detail) const {
  if (!visitor.admin) return;
  spdlog::info("admin {}{}: {}{}{}", Quote(visitor.name),
               visitor.token_id.empty() ? "" : ", with " + visitor.token_id, action,
               target.empty() ? "" : " " + target, detail.empty() ? "" : " (" + detail + ")");
  store_.AddAdminAction({.time = clock_.WallNow(),
                         .admin = visitor.name,
                         .credential = visitor.credential,
                         .token_id = visitor.token_id,
                         .action = action,
                         .target = target,
                         .detail = detail});
}

}  // namespace devbroker::server
