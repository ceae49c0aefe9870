// The host's side of kernels.cl, for any vendor: which kernel to launch, on how many work groups
// and with what arguments. Each plan mirrors a method of hal::Queue.

#ifndef DEVBROKER_BACKENDS_CL_KERNELS_LAUNCH_H_
#define DEVBROKER_BACKENDS_CL_KERNELS_LAUNCH_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "backends/hal/buffer.h"
#include "backends/hal/queue.h"
#include "backends/hal/tensor.h"

namespace devbroker::cl_kernels {

// Indices into kKernelNames.
enum class Kernel : uint8_t { kMark, kScan, kWrite, kAddScalar, kClear };
inline constexpr std::array kKernelNames = {"Mark", "Scan", "Write", "AddScalar", "Clear"};

// The size of every kernel's work groups, unless the source is built with GROUP_SIZE defined as a
// smaller power of two. The plans are the same for every size.
inline constexpr uint32_t kGroupSize = 256;

// What a work group needs.
inline constexpr uint64_t kLocalMemoryBytes = 18 << 10;

// A kernel's parameter: the start of a buffer, or the bytes of a value. Offsets into buffers are
// values of their own.
class Argument {
 public:
  explicit Argument(hal::Buffer* buffer) : buffer_(buffer) {}

  template <typename Value>
  requires std::has_unique_object_representations_v<Value>
  explicit Argument(const Value& value) : size_(sizeof(value)) {
    static_assert(sizeof(value) <= sizeof(bytes_));
    std::memcpy(bytes_.data(), &value, sizeof(value));
  }

  hal::Buffer* buffer() const { return buffer_; }  // Null for a value.
  std::span<const std::byte> value() const { return {bytes_.data(), size_}; }

 private:
  hal::Buffer* buffer_ = nullptr;
  size_t size_ = 0;
  std::array<std::byte, 64> bytes_ = {};
};

// A one-dimensional launch. Each must see the writes of those before it.
struct Launch {
  Kernel kernel;
  uint32_t groups;
  std::vector<Argument> arguments;
  uint64_t first_group = 0;  // Of a part. It is also the first argument.
};

uint64_t MarksBytes(uint64_t elements);

Launch PlanMark(hal::Address input, hal::ElementTest test, hal::Range piece, hal::Marks marks);

// Leaves the number of hits, a uint64_t, at TotalOf(marks). It can be run again on the same marks.
Launch PlanScan(hal::Marks marks);
hal::Address TotalOf(hal::Marks marks);

// A launch for every eight axes.
std::vector<Launch> PlanWrite(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                              hal::Range hits, hal::Address output);

Launch PlanAddScalar(hal::Address first, uint64_t elements, int32_t value);

Launch PlanClear(hal::Buffer& buffer);

// One of `parts` <= launch.groups launches that together do a plan's work. They may run at once.
Launch PartOf(Launch launch, uint32_t part, uint32_t parts);

// The fewest parts that have at most `max_groups` each.
std::vector<Launch> PartsOf(const Launch& launch, uint32_t max_groups);

}  // namespace devbroker::cl_kernels

#endif  // DEVBROKER_BACKENDS_CL_KERNELS_LAUNCH_H_
