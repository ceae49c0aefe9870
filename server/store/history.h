#ifndef DEVBROKER_SERVER_STORE_HISTORY_H_
#define DEVBROKER_SERVER_STORE_HISTORY_H_

#include <cstdint>

#include "server/selection/decision.h"
#include "server/store/database.h"
#include "server/store/retention.h"

namespace devbroker::server {

// Keeps the stored decisions within their retention, and their ids from being used twice. It
// mirrors the database, so whoever rolls a transaction back also restores an earlier copy of this.
class History {
 public:
  // Drops what `retention` no longer allows, and gives free space back to the file system.
  static absl::StatusOr<History> Open(Database& database, Retention retention);

  // No earlier daemon has given out a higher id.
  uint64_t inherited_id() const { return inherited_id_; }

  // Stores a decision, then drops the oldest until both limits hold or only this one is left.
  absl::Status Add(Database& database, const Decision& decision);

  // Callers learn ids before those are on disk. So the stored counter runs well ahead of `last_id`,
  // and a daemon that follows a crash starts beyond it.
  absl::Status ReserveIds(Database& database, uint64_t last_id);
  // At a clean stop, lets the next daemon go on from `last_id` with no gap.
  absl::Status ReturnIds(Database& database, uint64_t last_id);

 private:
  explicit History(Retention retention) : retention_(retention) {}

  // Returns false if it stopped short of the limits, having freed `enough_bytes`.
  absl::StatusOr<bool> Trim(Database& database, uint64_t enough_bytes);
  absl::Status Measure(Database& database);
  absl::Status Shrink(Database& database);

  Retention retention_;
  uint64_t page_bytes_ = 0;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;  // Of the file, less what leases take, so that they crowd out no decision.
  uint64_t inherited_id_ = 0;
  uint64_t reserved_id_ = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_HISTORY_H_
