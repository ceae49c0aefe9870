// Tokens and admins' actions, as rows of the state database.

#ifndef DEVBROKER_SERVER_STORE_ACCESS_ROWS_H_
#define DEVBROKER_SERVER_STORE_ACCESS_ROWS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/access_records.h"
#include "server/store/database.h"

namespace devbroker::server {

absl::Status InsertToken(Database& database, const TokenRecord& token);
absl::Status DeleteToken(Database& database, const std::string& id);
absl::StatusOr<std::vector<TokenRecord>> ReadTokens(Database& database);

inline constexpr int64_t kAdminActionsToKeep = 100'000;

// Gives it the next id, and drops the oldest if there are too many.
absl::Status InsertAdminAction(Database& database, const AdminAction& action);
// Newest first.
absl::StatusOr<std::vector<AdminAction>> ReadAdminActions(Database& database, int64_t before_id,
                                                          uint32_t limit);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_ACCESS_ROWS_H_
