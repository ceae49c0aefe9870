#include "backends/cpu/queue.h"

#include <chrono>
#include <cstring>
#include <utility>

#include "backends/cpu/buffer.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/nonzero.h"
#include "backends/cpu/thread_team.h"

namespace devbroker::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Adds its own lifetime to a total.
class Stopwatch {
 public:
  explicit Stopwatch(Clock::duration& total) : total_(total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += Clock::now() - start_; }

 private:
  Clock::duration& total_;
  const Clock::time_point start_ = Clock::now();
};

TileMarks TilesOf(hal::Marks marks) { return {PointerTo({marks.buffer, 0}), marks.elements}; }

class Queue final : public hal::Queue {
 public:
  explicit Queue(CpuList cpus) : team_(std::move(cpus)) {}

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override {
    return Copy(from.data(), PointerTo(to), from.size());
  }

  absl::Status Read(hal::Address from, std::span<std::byte> to) override {
    return Copy(PointerTo(from), to.data(), to.size());
  }

  absl::Status Clear(hal::Buffer& buffer) override {
    return team_.Share(buffer.size(), [&](uint64_t begin, uint64_t end) {
      std::memset(PointerTo({&buffer, begin}), 0, end - begin);
    });
  }

  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override {
    const Stopwatch stopwatch(kernel_time_);
    return team_.Share(elements * sizeof(value), [&](uint64_t begin, uint64_t end) {
      AddToEach(reinterpret_cast<uint32_t*>(PointerTo(first) + begin),
                (end - begin) / sizeof(value), static_cast<uint32_t>(value));
    });
  }

  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override {
    const Stopwatch stopwatch(kernel_time_);
    return cpu::MarkNonzero(team_, PointerTo(input), test, piece, TilesOf(marks));
  }

  absl::StatusOr<uint64_t> CountMarks(hal::Marks marks) override {
    const Stopwatch stopwatch(kernel_time_);
    return cpu::CountMarks(TilesOf(marks));
  }

  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override {
    const Stopwatch stopwatch(kernel_time_);
    return cpu::WriteCoordinates(team_, TilesOf(marks), shape, origin, hits,
                                 reinterpret_cast<int64_t*>(PointerTo(output)));
  }

  absl::StatusOr<absl::Duration> Finish() override {
    return absl::FromChrono(std::exchange(kernel_time_, {}));
  }

 private:
  absl::Status Copy(const std::byte* from, std::byte* to, uint64_t bytes) {
    return team_.Share(bytes, [&](uint64_t begin, uint64_t end) {
      std::memcpy(to + begin, from + begin, end - begin);
    });
  }

  ThreadTeam team_;
  Clock::duration kernel_time_ = {};
};

}  // namespace

std::unique_ptr<hal::Queue> MakeQueue(CpuList cpus) {
  return std::make_unique<Queue>(std::move(cpus));
}

}  // namespace devbroker::cpu
