#include "server/mps/vacancy.h"

#include <chrono>
#include <future>
#include <memory>
#include <utility>

#include "base/error.h"
#include "server/leases/lessor.h"

namespace devbroker::server {
namespace {

constexpr std::chrono::seconds kPatience(1);
constexpr const char* kBorrower = "devbrokerd:mps";  // No user's name has a colon.

// The first answer to a call on the lessor.
template <typename T>
class Answer {
 public:
  // The lessor may call this again, but never twice at once.
  Callback<T> Receiver() {
    return [shared = shared_](absl::StatusOr<T> answer) {
      if (!std::exchange(shared->given, true)) shared->promise.set_value(std::move(answer));
    };
  }

  // A request that is withdrawn is answered at once, but a watcher may never be.
  bool Await() const { return future_.wait_for(kPatience) == std::future_status::ready; }
  absl::StatusOr<T> Get() { return future_.get(); }

 private:
  struct Shared {
    std::promise<absl::StatusOr<T>> promise;
    bool given = false;
  };

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::future<absl::StatusOr<T>> future_ = shared_->promise.get_future();
};

}  // namespace

Vacancy::~Vacancy() {
  for (const Loan& loan : loans_) lessor_.Return(loan);
}

bool Vacancy::Take(const std::string& device_id) {
  if (IsLeased(device_id)) return false;
  const Inventory& inventory = lessor_.inventory();
  const Device* device = inventory.Find(device_id);
  if (device == nullptr || device->index >= inventory.devices().size()) return true;
  if (device->for_kubernetes) return true;  // Its plugin offers none of it until MPS is on.

  Answer<Loan> answer;
  const Lessor::Ticket ticket =
      lessor_.Borrow({.owner = kBorrower, .selector = IdSelector{device_id}, .previous = device},
                     answer.Receiver());
  if (!answer.Await()) lessor_.Withdraw(ticket);
  const absl::StatusOr<Loan> loan = answer.Get();
  if (!loan.ok()) return !HasReason(loan.status(), reason::kJobCancelled) && !IsLeased(device_id);
  if (loan->resources.units.size() == device->units()) {
    loans_.push_back(*loan);
    return true;
  }
  lessor_.Return(*loan);  // A lease has come first.
  return false;
}

bool Vacancy::IsLeased(const std::string& device_id) {
  Answer<Holders> answer;
  const Lessor::Ticket ticket = lessor_.WatchHolders(device_id, answer.Receiver());
  const bool answered = answer.Await();
  lessor_.Withdraw(ticket);
  return !answered || answer.Get().value_or(Holders{.count = 1}).count > 0;
}

}  // namespace devbroker::server
