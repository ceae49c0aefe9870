// A real store in a scratch folder, and short ways to fill and read it.

#ifndef DEVBROKER_TESTS_UNIT_STORE_STORE_FIXTURE_H_
#define DEVBROKER_TESTS_UNIT_STORE_STORE_FIXTURE_H_

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/store/store.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {

inline constexpr uint64_t kMiB = uint64_t{1} << 20;

inline Decision DecisionAmong(uint64_t id, int devices = 1) {
  Decision decision{.id = id, .owner = "ann", .selected = "cuda-0", .score = 550};
  for (int i = 0; i < devices; ++i) {
    decision.candidates.push_back(
        {absl::StrCat("cuda-", i), 550, "", {{"type", 500}, {"back end", 50}}});
  }
  return decision;
}

// A lease of one unit, whose number is the token's unless it is given.
inline LeaseRecord LeaseWith(uint64_t token, std::optional<uint32_t> unit = std::nullopt) {
  return {
      .id = absl::StrCat("lease-", token),
      .fencing_token = token,
      .partitions = {{.device = "cuda-0",
                      .resources = {{unit.value_or(token)}, kMiB},
                      .isolation = {hal::Enforcement::kExclusive, hal::Enforcement::kLimited}}}};
}

// Receives a write's outcome.
class Outcome {
 public:
  Done callback() const {
    return [promise = promise_](absl::Status status) { promise->set_value(std::move(status)); };
  }
  absl::Status Get() { return promise_->get_future().get(); }

 private:
  std::shared_ptr<std::promise<absl::Status>> promise_ =
      std::make_shared<std::promise<absl::Status>>();
};

// Holds up the store's thread, as a slow disk does, for as long as it lives.
class Stall {
 public:
  explicit Stall(Store& store) {
    Awaited<bool> reached;
    store.FindDecisions(
        {}, [tell = reached.callback(), released = release_.get_future().share()](const auto&) {
          tell(true);
          released.wait();
        });
    reached.Get().IgnoreError();
  }
  ~Stall() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

class StoreTest : public FolderTest {
 protected:
  absl::StatusOr<std::unique_ptr<Store>> Open(Retention retention = {}) {
    return Store::Open(folder_, "state.db", retention, recovered_);
  }

  static std::vector<Decision> Find(Store& store, DecisionQuery query) {
    Awaited<std::vector<Decision>> found;
    store.FindDecisions(std::move(query), found.callback());
    return found.Get().value();
  }

  static std::vector<uint64_t> Ids(Store& store, DecisionQuery query = {}) {
    query.limit = UINT32_MAX;
    std::vector<uint64_t> ids;
    for (const Decision& decision : Find(store, std::move(query))) ids.push_back(decision.id);
    return ids;
  }

  // Returns once every earlier write is committed.
  static void Settle(Store& store) { Find(store, {.max_id = 0}); }

  static absl::Status Grant(Store& store, LeaseRecord lease, Decision decision) {
    Outcome outcome;
    store.Grant(std::move(lease), {std::move(decision)}, outcome.callback());
    return outcome.Get();
  }

  static absl::Status End(Store& store, uint64_t token, absl::Time time = absl::UnixEpoch()) {
    Outcome outcome;
    store.End(token, {EndReason::kReleased, time}, outcome.callback());
    return outcome.Get();
  }

  // What the last Open() found, such as "1" and "2 ended".
  std::vector<std::string> RecoveredLeases() const {
    std::vector<std::string> leases;
    leases.reserve(recovered_.leases.size());
    for (const LeaseRecord& lease : recovered_.leases) {
      leases.push_back(absl::StrCat(lease.fencing_token, lease.end ? " ended" : ""));
    }
    return leases;
  }

  const std::filesystem::path file_ = folder_ / "state.db";
  Recovered recovered_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_STORE_STORE_FIXTURE_H_
