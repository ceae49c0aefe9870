#include "backends/kernels/add_scalar_launch.h"

#include <algorithm>

namespace devbroker::kernels {
namespace {

constexpr uint64_t kVectorElements = kVectorBytes / sizeof(int32_t);
// Enough to fill any GPU many times over. Past this, each thread takes several vectors.
constexpr uint64_t kMaxBlocks = 32768;

}  // namespace

Launch<AddScalarArguments> PlanAddScalar(DevicePointer first, uint64_t elements, int32_t value) {
  const uint64_t head = std::min<uint64_t>(elements, -first % kVectorBytes / sizeof(int32_t));
  const uint64_t vectors = (elements - head) / kVectorElements;
  const uint64_t blocks = (vectors + kAddThreads - 1) / kAddThreads;
  return {
      .kernel = Kernel::kAddScalar,
      .blocks = static_cast<uint32_t>(std::clamp<uint64_t>(blocks, 1, kMaxBlocks)),
      .threads = kAddThreads,
      .arguments = {.first = first,
                    .vectors = vectors,
                    .head = static_cast<uint32_t>(head),
                    .tail = static_cast<uint32_t>((elements - head) % kVectorElements),
                    .value = static_cast<uint32_t>(value)},
  };
}

}  // namespace devbroker::kernels
