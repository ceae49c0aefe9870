#ifndef DEVBROKER_TESTS_MODEL_SIMULATION_H_
#define DEVBROKER_TESTS_MODEL_SIMULATION_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/leases/lessor.h"
#include "tests/model/model.h"
#include "tests/unit/server/manual_clock.h"
#include "tests/unit/server/stepped_store.h"

namespace devbroker::model {

// Plays clients, an operator and bad luck against the real lessor and store, and tells the model
// what they ask and hear. Only one thread runs at a time, so a seed always gives the same run.
class Simulation {
 public:
  Simulation(std::filesystem::path folder, uint64_t seed);
  ~Simulation() { Crash(); }

  // One random operation, and perhaps the commits and timers that follow from it.
  void Step();
  // Ends all that is under way, after which nothing may be left.
  void Finish();

  const Model& model() const { return model_; }
  // The latest operations and answers.
  const std::deque<std::string>& history() const { return history_; }

 private:
  using Serial = Model::Serial;
  using Ticket = server::Lessor::Ticket;
  struct Holder {
    std::string id;
    int owner = 0;
    std::shared_ptr<server::Activity> activity;
    std::optional<server::Activity::Use> use;
    std::optional<Ticket> tie;
  };
  struct Stop {
    std::string id;
    std::function<void()> stopped;
  };

  // The daemon's life, and the clock: simulation.cc.
  void Start();
  void Crash();
  void Quiesce();
  void Restart();
  bool Commit();
  void Settle();
  void PassTime();
  void Pause();
  void JumpWallClock();
  void Skip(Millis time);
  void FailDisk();
  void StopSlowWork();
  void CallStopped(const Stop& stop);

  // The operator: simulation.cc.
  void CloseDevice();
  void OpenDevice();
  void Rescan();
  void ChangePolicy();
  Machine RandomMachine();
  const server::Inventory& Scan(const Machine& machine);

  // Clients: clients.cc.
  Wish RandomWish();
  Request RandomRequest();
  void Acquire();
  void OnRefusal(Serial serial, const absl::Status& error);
  void Cancel();
  void Hold(const server::Lease& lease, int owner);
  void OnEvent(uint64_t token, const absl::StatusOr<server::LeaseEvent>& event);
  // Usually an active lease's; null if there is none.
  const Holder* RandomHolder();
  void Renew();
  void Release();
  void EndLease(const Holder& holder, bool by_admin);
  void Relabel();
  void ToggleUse();
  void ToggleTie();
  void CheckLeaseError(const std::string& id, const absl::Status& error);
  void Borrow();
  void Return();

  // A callback that must be called exactly once, unless the daemon crashes first.
  template <typename T>
  Callback<T> Once(Callback<T> callback) {
    ++unanswered_;
    return [this, called = std::make_shared<bool>(false),
            callback = std::move(callback)](absl::StatusOr<T> answer) {
      if (crashed_) return;
      if (std::exchange(*called, true)) return model_.Require(false, "a call is answered twice");
      --unanswered_;
      callback(std::move(answer));
    };
  }

  template <typename... Pieces>
  void Note(const Pieces&... pieces) {
    constexpr size_t kKept = 80;
    history_.push_back(absl::StrCat(model_.now(), " ms: ", pieces...));
    if (history_.size() > kKept) history_.pop_front();
  }

  // The standard's distributions differ between libraries; these do not.
  int64_t Below(size_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool Chance(int percent) { return Below(100) < percent; }
  template <typename Container>
  auto AnyOf(Container& container) {
    return std::next(container.begin(), Below(container.size()));
  }

  Millis TimeOf(std::optional<absl::Time> wall_time) const;

  const std::filesystem::path folder_;
  std::mt19937_64 random_;
  Model model_;
  std::deque<std::string> history_;

  std::map<Machine, std::unique_ptr<server::Inventory>> inventories_;
  int boots_ = 0;
  std::unique_ptr<server::ManualClock> clock_ = std::make_unique<server::ManualClock>();
  std::unique_ptr<server::SteppedStore> disk_;
  std::unique_ptr<server::Lessor> lessor_;
  bool crashed_ = false;  // Nothing that the lessor still says is heard.
  bool settled_ = false;
  size_t unanswered_ = 0;

  Serial last_serial_ = 0;
  uint64_t last_request_id_ = 0;
  std::deque<Request> repeatable_;
  std::map<Serial, Ticket> requests_;  // These two are unanswered.
  std::map<Serial, Ticket> jobs_;
  std::map<Serial, server::Loan> loans_;
  std::map<uint64_t, Holder> holders_;  // By fencing token.
  std::deque<Holder> former_holders_;
  std::vector<Stop> quick_stops_;
  std::vector<Stop> slow_stops_;
};

}  // namespace devbroker::model

#endif  // DEVBROKER_TESTS_MODEL_SIMULATION_H_
