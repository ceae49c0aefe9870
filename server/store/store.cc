#include "server/store/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "server/store/lease_rows.h"
#include "server/store/schema.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxQueuedWrites = 10'000;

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
                                                   uint64_t decisions_to_keep,
                                                   Recovered& recovered) {
  ASSIGN_OR_RETURN(UniqueFd lock, LockFolder(folder));
  ASSIGN_OR_RETURN(Database database, OpenStateDatabase(folder / "state.db"));
  ASSIGN_OR_RETURN(recovered.leases, ReadLeases(database));
  ASSIGN_OR_RETURN(recovered.last_fencing_token, ReadLastFencingToken(database));
  ASSIGN_OR_RETURN(recovered.last_decision_id, ReadLastDecisionId(database));
  return std::make_unique<Store>(std::move(lock), std::move(database), decisions_to_keep);
}

Store::Store(UniqueFd lock, Database database, uint64_t decisions_to_keep)
    : lock_(std::move(lock)),
      database_(std::move(database)),
      decisions_to_keep_(decisions_to_keep),
      thread_(&Store::Work, this) {}

void Store::Grant(LeaseRecord lease, std::vector<Decision> decisions, Done committed) {
  auto apply = [this, lease = std::move(lease), decisions = std::move(decisions)] {
    for (const Decision& decision : decisions) {
      RETURN_IF_ERROR(InsertDecision(database_, decision, decisions_to_keep_));
    }
    return InsertLease(database_, lease);
  };
  const MutexLock lock(mutex_);
  Enqueue({std::move(apply), std::move(committed)});
}

void Store::End(uint64_t fencing_token, LeaseEnd end, Done committed) {
  const MutexLock lock(mutex_);
  Enqueue({[=, this] { return SetLeaseEnd(database_, fencing_token, end); }, std::move(committed)});
}

void Store::Forget(uint64_t fencing_token) {
  const MutexLock lock(mutex_);
  queued_.writes.push_back({[=, this] { return DeleteLease(database_, fencing_token); }});
}

void Store::Record(Decision decision) {
  const MutexLock lock(mutex_);
  if (queued_.writes.size() >= kMaxQueuedWrites) {
    return spdlog::warn("decision {} is not stored: the disk is too far behind", decision.id);
  }
  Enqueue({[this, decision = std::move(decision)] {
    return InsertDecision(database_, decision, decisions_to_keep_);
  }});
}

void Store::FindDecisions(DecisionQuery query, Callback<std::vector<Decision>> found) {
  const MutexLock lock(mutex_);
  queued_.reads.emplace_back([this, query = std::move(query), found = std::move(found)] {
    found(ReadDecisions(database_, query));
  });
  due_ = true;
  changed_.NotifyOne();
}

void Store::Close() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  changed_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

void Store::Enqueue(Write write) {
  queued_.writes.push_back(std::move(write));
  due_ = true;
  changed_.NotifyOne();
}

Store::Batch Store::NextBatch() {
  const MutexLock lock(mutex_);
  while (!due_ && !closing_) changed_.Wait(mutex_);
  due_ = false;
  return std::exchange(queued_, {});
}

void Store::Work() {
  for (Batch batch = NextBatch(); !batch.writes.empty() || !batch.reads.empty();
       batch = NextBatch()) {
    if (!batch.writes.empty()) {
      const absl::Status status = database_.InTransaction([&] {
        for (const Write& write : batch.writes) RETURN_IF_ERROR(write.apply());
        return absl::OkStatus();
      });
      if (!status.ok()) spdlog::error("{}", std::string(status.message()));
      for (const Write& write : batch.writes) {
        if (write.committed) write.committed(status);
      }
    }
    for (const std::function<void()>& read : batch.reads) read();
    batch = {};  // Frees what the callbacks hold before the wait.
  }
}

}  // namespace devbroker::server
