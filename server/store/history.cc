#include "server/store/history.h"

#include <algorithm>
#include <string>

#include "server/store/decision_rows.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

// Half of these are always in hand, which is more than the store's queue and a commit hold.
constexpr uint64_t kReservedIds = 100'000;
// How much one transaction frees at the start, which bounds the log.
constexpr uint64_t kShrinkStepBytes = uint64_t{4} << 20;
// More free space than this, or than a quarter of what is used, is worth rewriting the file for.
constexpr uint64_t kSlackBytes = uint64_t{1} << 20;

struct Space {
  uint64_t used = 0;
  uint64_t free = 0;  // Within the file. SQLite fills it before it grows the file.
};

absl::StatusOr<Space> SpaceOf(Database& database, uint64_t page_bytes) {
  ASSIGN_OR_RETURN(const uint64_t pages, database.QueryInteger("PRAGMA page_count"));
  ASSIGN_OR_RETURN(const uint64_t free_pages, database.QueryInteger("PRAGMA freelist_count"));
  return Space{(pages - free_pages) * page_bytes, free_pages * page_bytes};
}

}  // namespace

absl::StatusOr<History> History::Open(Database& database, Retention retention) {
  History history(retention);
  ASSIGN_OR_RETURN(history.page_bytes_, database.QueryInteger("PRAGMA page_size"));
  ASSIGN_OR_RETURN(history.inherited_id_, ReadDecisionCounter(database));
  RETURN_IF_ERROR(history.Measure(database));
  // Shrinking needs room on the disk, and the daemon can serve without it.
  if (const absl::Status status = history.Shrink(database); !status.ok()) {
    spdlog::warn("the history of decisions keeps its size: {}", std::string(status.message()));
    RETURN_IF_ERROR(history.Measure(database));
  }
  return history;
}

absl::Status History::Add(Database& database, const Decision& decision) {
  ASSIGN_OR_RETURN(const Space before, SpaceOf(database, page_bytes_));
  RETURN_IF_ERROR(InsertDecision(database, decision));
  ASSIGN_OR_RETURN(const Space after, SpaceOf(database, page_bytes_));
  ++count_;
  bytes_ += after.used - before.used;
  return Trim(database, UINT64_MAX).status();
}

absl::Status History::ReserveIds(Database& database, uint64_t last_id) {
  if (last_id + kReservedIds / 2 <= reserved_id_) return absl::OkStatus();
  RETURN_IF_ERROR(SetDecisionCounter(database, last_id + kReservedIds));
  reserved_id_ = last_id + kReservedIds;
  return absl::OkStatus();
}

absl::Status History::ReturnIds(Database& database, uint64_t last_id) {
  reserved_id_ = 0;
  return SetDecisionCounter(database, last_id);
}

absl::StatusOr<bool> History::Trim(Database& database, uint64_t enough_bytes) {
  const uint64_t pause_at = bytes_ - std::min(bytes_, enough_bytes);
  while (count_ > 1 && (count_ > retention_.decisions || bytes_ > retention_.bytes)) {
    if (bytes_ <= pause_at) return false;
    ASSIGN_OR_RETURN(const Space before, SpaceOf(database, page_bytes_));
    RETURN_IF_ERROR(DeleteOldestDecision(database));
    ASSIGN_OR_RETURN(const Space after, SpaceOf(database, page_bytes_));
    --count_;
    bytes_ -= before.used - after.used;
  }
  return true;
}

absl::Status History::Measure(Database& database) {
  ASSIGN_OR_RETURN(count_, CountDecisions(database));
  // What leases and usage take beyond their tables' first pages. SQLite can be built without
  // dbstat.
  const absl::StatusOr<int64_t> of_leases = database.QueryInteger(
      "SELECT sum(pgsize) FROM dbstat WHERE path != '/' AND "
      "name IN ('leases', 'leases_by_end', 'partitions', 'labels', 'usage', 'usage_by_hours')");
  ASSIGN_OR_RETURN(const Space space, SpaceOf(database, page_bytes_));
  bytes_ = space.used - of_leases.value_or(0);
  return absl::OkStatus();
}

absl::Status History::Shrink(Database& database) {
  for (bool within_limits = false; !within_limits;) {
    RETURN_IF_ERROR(database.InTransaction([&]() -> absl::Status {
      ASSIGN_OR_RETURN(within_limits, Trim(database, kShrinkStepBytes));
      return absl::OkStatus();
    }));
  }
  ASSIGN_OR_RETURN(const Space space, SpaceOf(database, page_bytes_));
  if (space.free <= std::min(kSlackBytes, space.used / 4)) return absl::OkStatus();
  return database.RunScript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
}

}  // namespace devbroker::server
