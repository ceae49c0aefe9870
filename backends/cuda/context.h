#ifndef DEVBROKER_BACKENDS_CUDA_CONTEXT_H_
#define DEVBROKER_BACKENDS_CUDA_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/handle.h"
#include "backends/cuda/split.h"
#include "backends/hal/context.h"

namespace devbroker::cuda {

// A partition for each member. All of them share the primary context's memory.
class Context final : public hal::Context {
 public:
  Context(Gpu& gpu, std::vector<std::unique_ptr<Partition>> members)
      : gpu_(gpu), members_(std::move(members)) {}
  ~Context() override;

  // Makes a stream on a member's SMs, as each queue has, and leaves the primary context current.
  absl::StatusOr<Stream> CreateStream(size_t member);

  absl::StatusOr<std::unique_ptr<hal::Queue>> CreateQueue(size_t member) override;
  absl::StatusOr<std::unique_ptr<hal::Buffer>> Allocate(uint64_t bytes) override;
  std::unique_ptr<hal::Buffer> Wrap(std::span<std::byte> host_memory) override;
  uint64_t MarksBytes(uint64_t elements) const override;

 private:
  Gpu& gpu_;
  const std::vector<std::unique_ptr<Partition>> members_;
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_CONTEXT_H_
