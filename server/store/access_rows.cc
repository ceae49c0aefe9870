#include "server/store/access_rows.h"

#include "base/status_macros.h"

namespace devbroker::server {

absl::Status InsertToken(Database& database, const TokenRecord& token) {
  return database.Run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", token.id,
                      token.hash, token.owner, token.role, token.lease_id, token.description,
                      token.creator, token.parent_id, token.create_time, token.expire_time);
}

absl::Status DeleteToken(Database& database, const std::string& id) {
  return database.Run("DELETE FROM tokens WHERE id = ?", id);
}

absl::StatusOr<std::vector<TokenRecord>> ReadTokens(Database& database) {
  std::vector<TokenRecord> tokens;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        tokens.push_back({row.Text(0), row.Text(1), row.Text(2), row.As<Role>(3), row.Text(4),
                          row.Text(5), row.Text(6), row.Text(7), row.Time(8)});
        if (!row.IsNull(9)) tokens.back().expire_time = row.Time(9);
      },
      "SELECT id, hash, owner, role, lease_id, description, creator, parent_id, create_time, "
      "expire_time FROM tokens"));
  return tokens;
}

absl::Status InsertAdminAction(Database& database, const AdminAction& action) {
  RETURN_IF_ERROR(database.Run("INSERT INTO admin_actions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                               action.time, action.admin, action.credential, action.token_id,
                               action.action, action.target, action.detail));
  return database.Run(
      "DELETE FROM admin_actions WHERE id <= (SELECT max(id) FROM admin_actions) - ?",
      kAdminActionsToKeep);
}

absl::StatusOr<std::vector<AdminAction>> ReadAdminActions(Database& database, int64_t before_id,
                                                          uint32_t limit) {
  std::vector<AdminAction> actions;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        actions.push_back({row.As<uint64_t>(0), row.Time(1), row.Text(2), row.As<Credential>(3),
                           row.Text(4), row.Text(5), row.Text(6), row.Text(7)});
      },
      "SELECT id, time, admin, credential, token_id, action, target, detail FROM admin_actions "
      "WHERE id < ? ORDER BY id DESC LIMIT ?",
      before_id, limit));
  return actions;
}

}  // namespace devbroker::server
