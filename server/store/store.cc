#include "server/store/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/linger.h"
#include "base/text.h"
#include "server/store/access_rows.h"
#include "server/store/committer.h"
#include "server/store/device_rows.h"
#include "server/store/lease_rows.h"
#include "server/store/state_file.h"
#include "server/store/usage_rows.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

using Stopwatch = std::chrono::steady_clock;
using Kind = Write::Kind;

// Past either of these, a decision that nothing waits for is dropped.
constexpr size_t kMaxQueuedWrites = 10'000;
constexpr size_t kMaxQueuedBytes = size_t{16} << 20;
// About how long a caller on this machine takes to hear an answer and send its next request.
constexpr std::chrono::microseconds kTurnaround(300);

absl::StatusOr<UniqueFd> LockFolder(const std::filesystem::path& folder) {
  const std::string name = Quote(folder.string());
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  }
  if (error) {
    return Error(reason::kBadRequest, "can't make the state folder ", name, ": ", error.message());
  }
  UniqueFd lock(open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock.valid() && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) {
    return Error(reason::kBadRequest, "another devbrokerd is using the state folder ", name,
                 "; stop it, or give this one another --state-dir");
  }
  return Error(reason::kBadRequest, "can't use the state folder ", name, ": ",
               std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& folder,
                                                   absl::string_view file_name, Retention retention,
                                                   Recovered& recovered) {
  ASSIGN_OR_RETURN(UniqueFd lock, LockFolder(folder));
  ASSIGN_OR_RETURN(Database database, OpenStateDatabase(folder / std::string(file_name)));
  ASSIGN_OR_RETURN(recovered.leases, ReadLeases(database));
  ASSIGN_OR_RETURN(recovered.last_fencing_token, ReadLastFencingToken(database));
  ASSIGN_OR_RETURN(recovered.devices, ReadDevices(database));
  ASSIGN_OR_RETURN(recovered.alive_time, ReadAliveTime(database));
  ASSIGN_OR_RETURN(recovered.tokens, ReadTokens(database));
  ASSIGN_OR_RETURN(const History history, History::Open(database, retention));
  recovered.last_decision_id = history.inherited_id();
  auto committer = std::make_unique<Committer>(std::move(database), history);
  // Reserves ids for decisions. If it fails, holders must still be able to renew.
  committer->Commit({}, recovered.last_decision_id);
  return std::make_unique<Store>(std::move(lock), std::move(committer));
}

Store::Store(UniqueFd lock, std::unique_ptr<Committer> committer)
    : lock_(std::move(lock)),
      committer_(std::move(committer)),
      last_decision_id_(committer_->history().inherited_id()),
      settled_id_(committer_->history().inherited_id()),
      thread_(&Store::Work, this) {}

Store::~Store() { Close(); }

void Store::OnHealthChange(std::function<void(bool writable)> listener) {
  const MutexLock lock(mutex_);
  queued_.health_listener = std::move(listener);
  due_ = true;
  changed_.NotifyOne();
}

bool Store::writable() const { return committer_->writable(); }

void Store::Grant(LeaseRecord lease, std::vector<Decision> decisions, Done committed) {
  const MutexLock lock(mutex_);
  for (const Decision& decision : decisions) {
    last_decision_id_ = std::max(last_decision_id_, decision.id);
    queued_.decision_bytes += BytesOf(decision);
  }
  auto apply = [lease = std::move(lease), decisions = std::move(decisions)](Database& database,
                                                                            History& history) {
    RETURN_IF_ERROR(InsertLease(database, lease));
    for (const Decision& decision : decisions) RETURN_IF_ERROR(history.Add(database, decision));
    return absl::OkStatus();
  };
  Enqueue(Write{Kind::kAddition, std::move(apply), std::move(committed)});
}

void Store::End(uint64_t fencing_token, LeaseEnd end, Done committed) {
  auto apply = [=](Database& database, History&) {
    return SetLeaseEnd(database, fencing_token, end);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kUpkeep, apply, std::move(committed)});
}

void Store::SetTenure(uint64_t fencing_token, Tenure tenure, Done committed) {
  auto apply = [fencing_token, tenure = std::move(tenure)](Database& database, History&) {
    return SetLeaseTenure(database, fencing_token, tenure);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kUpkeep, std::move(apply), std::move(committed)});
}

void Store::SetLabels(uint64_t fencing_token, std::map<std::string, std::string> labels,
                      Done committed) {
  auto apply = [fencing_token, labels = std::move(labels)](Database& database, History&) {
    return SetLeaseLabels(database, fencing_token, labels);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kUpkeep, std::move(apply), std::move(committed)});
}

void Store::SetOccupants(uint64_t fencing_token, std::vector<uint32_t> pids, Done committed) {
  auto apply = [fencing_token, pids = std::move(pids)](Database& database, History&) {
    return SetLeaseOccupants(database, fencing_token, pids);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kCleanup, std::move(apply), std::move(committed)});
}

void Store::SetDeviceSize(std::string device, uint32_t units, hal::DeviceType type) {
  auto apply = [device = std::move(device), units, type](Database& database, History&) {
    return SetMissingDeviceSize(database, device, units, type);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kCleanup, std::move(apply)});
}

void Store::NoteAlive(absl::Time time) {
  auto apply = [time](Database& database, History&) { return SetAliveTime(database, time); };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kUpkeep, apply});
}

void Store::SetDevice(DeviceRecord device, Done committed) {
  auto apply = [device = std::move(device)](Database& database, History&) {
    return ReplaceDevice(database, device);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kUpkeep, std::move(apply), std::move(committed)});
}

void Store::Forget(uint64_t fencing_token) {
  auto apply = [=](Database& database, History&) {
    RETURN_IF_ERROR(KeepUsageOf(database, fencing_token));
    return DeleteLease(database, fencing_token);
  };
  const MutexLock lock(mutex_);
  deletions_.push_back({Kind::kCleanup, apply});
}

void Store::Record(Decision decision) {
  const size_t bytes = BytesOf(decision);
  const MutexLock lock(mutex_);
  last_decision_id_ = std::max(last_decision_id_, decision.id);
  // Only a batch that is due drops a decision, so its commit tells followers of the gap.
  if (due_ &&
      (queued_.writes.size() >= kMaxQueuedWrites || queued_.decision_bytes >= kMaxQueuedBytes)) {
    ++queued_.dropped_decisions;
    return;
  }
  queued_.decision_bytes += bytes;
  auto apply = [decision = std::move(decision)](Database& database, History& history) {
    return history.Add(database, decision);
  };
  Enqueue(Write{Kind::kAddition, std::move(apply)});
}

void Store::AddToken(TokenRecord token, Done committed) {
  auto apply = [token = std::move(token)](Database& database, History&) {
    return InsertToken(database, token);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kAddition, std::move(apply), std::move(committed)});
}

void Store::DeleteTokens(std::vector<std::string> ids, Done committed) {
  auto apply = [ids = std::move(ids)](Database& database, History&) {
    for (const std::string& id : ids) RETURN_IF_ERROR(DeleteToken(database, id));
    return absl::OkStatus();
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kCleanup, std::move(apply), std::move(committed)});
}

void Store::AddAdminAction(AdminAction action) {
  auto apply = [action = std::move(action)](Database& database, History&) {
    return InsertAdminAction(database, action);
  };
  const MutexLock lock(mutex_);
  Enqueue(Write{Kind::kCleanup, std::move(apply)});
}

void Store::FindAdminActions(int64_t before_id, uint32_t limit,
                             Callback<std::vector<AdminAction>> found, Overseer overseer) {
  Read step = [this, before_id, limit, found = std::move(found)] {
    found(ReadAdminActions(committer_->database(), before_id, limit));
    return true;
  };
  const MutexLock lock(mutex_);
  Enqueue(std::move(step), std::move(overseer));
}

void Store::FindDecisions(DecisionQuery query, Callback<std::vector<Decision>> found,
                          Overseer overseer) {
  Read step = [this, search = DecisionSearch(std::move(query)),
               found = std::move(found)]() mutable {
    const absl::StatusOr<bool> ended = search.Step(committer_->database());
    if (ended.ok() && !*ended) return false;
    ended.ok() ? found(search.TakeFound()) : found(ended.status());
    return true;
  };
  const MutexLock lock(mutex_);
  Enqueue(std::move(step), std::move(overseer));
}

// In one step, since a commit between two could move a lease's time from one table to the other.
void Store::FindUsage(UsageQuery query, Callback<std::vector<Usage>> found, Overseer overseer) {
  Read step = [this, query = std::move(query), found = std::move(found)] {
    found(SumUsage(committer_->database(), query));
    return true;
  };
  const MutexLock lock(mutex_);
  Enqueue(std::move(step), std::move(overseer));
}

uint64_t Store::LastDecisionId() {
  const MutexLock lock(mutex_);
  return last_decision_id_;
}

Store::Ticket Store::Follow(DecisionFilter filter, uint64_t after_id, Callback<Stretch> read) {
  Read step = [this, filter = std::move(filter), after_id, read = std::move(read)] {
    read(NextStretch(filter, after_id));
    return true;
  };
  const MutexLock lock(mutex_);
  const Ticket ticket = ++last_ticket_;
  if (dismissed_ || after_id < settled_id_) {
    Enqueue(std::move(step));
  } else {
    waiting_.emplace(ticket, Follower{after_id, std::move(step)});
  }
  return ticket;
}

void Store::Withdraw(Ticket ticket) {
  decltype(waiting_)::node_type withdrawn;  // Its callback is destroyed outside the lock.
  const MutexLock lock(mutex_);
  withdrawn = waiting_.extract(ticket);
}

void Store::DismissFollowers() {
  const MutexLock lock(mutex_);
  dismissed_ = true;
  WakeFollowers();
}

void Store::Close() {
  {
    const MutexLock lock(mutex_);
    closing_ = dismissed_ = true;
    WakeFollowers();
  }
  changed_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

void Store::Enqueue(Write write) {
  queued_.awaited |= write.committed != nullptr;
  queued_.writes.push_back(std::move(write));
  due_ = true;
  changed_.NotifyOne();
}

void Store::Enqueue(Read read, Overseer overseer) {
  if (overseer)
    read = [step = std::move(read), overseer = std::move(overseer)] { return overseer(step); };
  queued_.reads.push_back(std::move(read));
  due_ = true;
  changed_.NotifyOne();
}

void Store::WakeFollowers() {
  for (auto it = waiting_.begin(); it != waiting_.end();) {
    if (dismissed_ || it->second.after_id < settled_id_) {
      Enqueue(std::move(it->second.read));
      it = waiting_.erase(it);
    } else {
      ++it;
    }
  }
}

absl::StatusOr<Stretch> Store::NextStretch(const DecisionFilter& filter, uint64_t after_id) {
  uint64_t settled_id = 0;
  {
    const MutexLock lock(mutex_);
    if (dismissed_) {
      return Error(reason::kShuttingDown,
                   "devbrokerd is stopping; when it is back, resume after decision ", after_id);
    }
    settled_id = settled_id_;
  }
  return ReadStretch(committer_->database(), filter, after_id, settled_id);
}

void Store::Work() {
  while (std::optional<Batch> batch = NextBatch()) {
    const Stopwatch::time_point start = Stopwatch::now();
    if (batch->health_listener) committer_->SetListener(*std::move(batch->health_listener));
    const bool retry = committer_->retry_time() && *committer_->retry_time() <= start;
    if (retry || !batch->writes.empty() || batch->dropped_decisions > 0) Commit(*batch);
    std::ranges::move(batch->reads, std::back_inserter(reads_));
    const bool answered = batch->awaited;
    batch.reset();
    // Reads get as long as the commit took, so that a flood of decisions does not starve them.
    RunReads(Stopwatch::now() - start);
    if (answered && reads_.empty()) Linger([this] { return due_.load(); }, kTurnaround);
  }
  committer_->Finish(LastDecisionId());
}

std::optional<Store::Batch> Store::NextBatch() {
  const MutexLock lock(mutex_);
  const std::optional<Stopwatch::time_point> retry_time = committer_->retry_time();
  while (!due_ && !closing_ && reads_.empty()) {
    if (!retry_time) {
      changed_.Wait(mutex_);
    } else if (!changed_.WaitUntil(mutex_, *retry_time)) {
      due_ = true;
    }
  }
  if (closing_ || !std::ranges::all_of(queued_.writes, &Write::IsAddition)) {
    std::ranges::move(std::exchange(deletions_, {}), std::back_inserter(queued_.writes));
  }
  if (!due_ && queued_.writes.empty() && reads_.empty()) return std::nullopt;
  due_ = false;
  queued_.last_decision_id = last_decision_id_;
  return std::exchange(queued_, {});
}

void Store::Commit(Batch& batch) {
  if (batch.dropped_decisions > 0) {
    spdlog::warn("the disk is too far behind: {} up to decision {} will not be stored",
                 Plural(batch.dropped_decisions, "decision"), batch.last_decision_id);
  }
  const std::vector<absl::Status> outcomes =
      committer_->Commit(batch.writes, batch.last_decision_id);
  {
    const MutexLock lock(mutex_);
    settled_id_ = batch.last_decision_id;
    WakeFollowers();
  }
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (batch.writes[i].committed) batch.writes[i].committed(outcomes[i]);
  }
}

// A read ends before the next begins, so only one has a result in the making.
void Store::RunReads(Stopwatch::duration allowance) {
  const Stopwatch::time_point end = Stopwatch::now() + allowance;
  while (!reads_.empty()) {
    if (reads_.front()()) reads_.pop_front();
    const MutexLock lock(mutex_);
    if (queued_.awaited || Stopwatch::now() >= end) return;
  }
}

}  // namespace devbroker::server
