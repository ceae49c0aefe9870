#ifndef DEVBROKER_SERVER_JOBS_BUDGET_H_
#define DEVBROKER_SERVER_JOBS_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/error.h"
#include "base/quantity.h"

namespace devbroker::server {

// A partition's memory budget, less what its buffers take. Thread-safe.
class Budget {
  using Counter = std::shared_ptr<std::atomic<uint64_t>>;

 public:
  // Bytes that are taken until this is destroyed, which may be after the budget is.
  class Charge {
   public:
    Charge(Counter free, uint64_t bytes) : free_(std::move(free)), bytes_(bytes) {}
    Charge(Charge&&) = default;
    ~Charge() {
      if (free_ != nullptr) *free_ += bytes_;
    }

   private:
    Counter free_;
    uint64_t bytes_;
  };

  explicit Budget(uint64_t bytes)
      : total_(bytes), free_(std::make_shared<std::atomic<uint64_t>>(bytes)) {}

  uint64_t total() const { return total_; }
  uint64_t free() const { return *free_; }

  std::optional<Charge> Take(uint64_t bytes) {
    for (uint64_t before = free(); before >= bytes;) {
      if (free_->compare_exchange_weak(before, before - bytes)) return Charge(free_, bytes);
    }
    return std::nullopt;
  }

  // The OVER_BUDGET error for `what`, which needs `bytes`.
  absl::Status Refusal(absl::string_view what, uint64_t bytes, absl::string_view advice) const {
    const uint64_t left = free();
    return MakeError(reason::kOverBudget,
                     absl::StrCat(what, " needs ", FormatBytes(bytes), " (", bytes,
                                  " bytes), and the lease's budget has ", FormatBytes(left),
                                  " free of ", FormatBytes(total_), "; ", advice),
                     {{"needed_bytes", absl::StrCat(bytes)}, {"free_bytes", absl::StrCat(left)}});
  }

 private:
  const uint64_t total_;
  const Counter free_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BUDGET_H_
