#include "server/store/committer.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr std::chrono::milliseconds kRetryInterval(250);
constexpr std::chrono::minutes kLogInterval(1);

bool IsCleanup(const Write& write) { return write.kind == Write::Kind::kCleanup; }

}  // namespace

Committer::Committer(Database database, History history)
    : database_(std::move(database)), history_(history) {}

std::vector<absl::Status> Committer::Commit(const std::vector<Write>& writes,
                                            uint64_t last_decision_id) {
  const absl::Status whole = Attempt(writes, Scope::kEverything, last_decision_id);
  absl::Status upkeep = whole;
  if (whole.ok()) {
    NoteSuccess();
  } else {
    NoteFailure(whole);
    // A log that is emptied into the database is used again, which takes no new space.
    database_.RunScript("PRAGMA wal_checkpoint").IgnoreError();
    if (!std::ranges::all_of(writes, &Write::IsAddition)) {
      upkeep = Attempt(writes, Scope::kNoAdditions, last_decision_id);
    }
    if (!upkeep.ok()) std::ranges::copy_if(writes, std::back_inserter(owed_), IsCleanup);
    retry_time_ = Stopwatch::now() + kRetryInterval;
  }
  std::vector<absl::Status> outcomes;
  outcomes.reserve(writes.size());
  for (const Write& write : writes) outcomes.push_back(write.IsAddition() ? whole : upkeep);
  return outcomes;
}

void Committer::Finish(uint64_t last_decision_id) {
  const absl::Status status = history_.ReturnIds(database_, last_decision_id);
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
}

void Committer::SetListener(std::function<void(bool)> listener) {
  listener_ = std::move(listener);
  if (retry_time_) listener_(false);
}

absl::Status Committer::Attempt(const std::vector<Write>& writes, Scope scope,
                                uint64_t last_decision_id) {
  const History before = history_;
  const absl::Status status = database_.InTransaction([&] {
    RETURN_IF_ERROR(database_.Run("DELETE FROM ballast WHERE id = 1"));
    for (const Write& write : owed_) RETURN_IF_ERROR(write.apply(database_, history_));
    for (const Write& write : writes) {
      if (scope == Scope::kNoAdditions && write.IsAddition()) continue;
      RETURN_IF_ERROR(write.apply(database_, history_));
    }
    // A disk works again only if it has room for about a grant, however small this commit is.
    if (retry_time_ && scope == Scope::kEverything) {
      RETURN_IF_ERROR(database_.Run("INSERT INTO ballast VALUES (1, randomblob(65536))"));
    }
    return history_.ReserveIds(database_, last_decision_id);
  });
  if (status.ok()) {
    owed_.clear();
  } else {
    history_ = before;
  }
  return status;
}

void Committer::NoteFailure(const absl::Status& status) {
  const Stopwatch::time_point now = Stopwatch::now();
  if (now >= quiet_until_) {
    spdlog::error("{}; new leases are refused until it can be written, and the others stay",
                  std::string(status.message()));
    quiet_until_ = now + kLogInterval;
    log_says_failing_ = true;
  }
  writable_ = false;
  if (!std::exchange(retry_time_, now)) listener_(false);
}

void Committer::NoteSuccess() {
  if (std::exchange(log_says_failing_, false)) {
    spdlog::info("the state database can be written again");
  }
  writable_ = true;
  if (std::exchange(retry_time_, std::nullopt)) listener_(true);
}

}  // namespace devbroker::server
