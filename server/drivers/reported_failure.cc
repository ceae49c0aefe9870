#include "server/drivers/reported_failure.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxMessageBytes = 1024;
constexpr size_t kMaxDetailBytes = 64;

constexpr std::array kReasons = {reason::kBadTensor, reason::kDeviceLost,
                                 reason::kDeviceOutOfMemory, reason::kNoKernels,
                                 reason::kOverBudget};
// Clients act on some other details, so only these are passed on.
constexpr std::array kDetails = {"max_allocation_bytes", "needed_bytes", "vendor_code"};

}  // namespace

absl::Status FailureIn(const wire::Reply& reply) {
  if (!reply.has_failure()) return absl::OkStatus();
  const wire::Failure& failure = reply.failure();
  std::map<std::string, std::string> details;
  for (const std::string key : kDetails) {
    const auto found = failure.details().find(key);
    if (found == failure.details().end()) continue;
    details[key] = Printable(found->second.substr(0, kMaxDetailBytes));
  }
  const auto known = std::ranges::find(kReasons, failure.reason(), &Reason::name);
  return MakeError(known == kReasons.end() ? reason::kDriverError : *known,
                   Printable(failure.message().substr(0, kMaxMessageBytes)), details);
}

}  // namespace devbroker::server
