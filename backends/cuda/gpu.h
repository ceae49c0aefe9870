#ifndef DEVBROKER_BACKENDS_CUDA_GPU_H_
#define DEVBROKER_BACKENDS_CUDA_GPU_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/cuda/allocator.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/pinned_pool.h"
#include "backends/cuda/primary_context.h"

namespace devbroker::cuda {

// What the contexts and queues of an open device share. Each part is thread-safe.
struct Gpu {
  std::unique_ptr<PrimaryContext> primary;  // First, because the rest live in it.
  Kernels kernels;
  std::unique_ptr<Allocator> allocator;
  PinnedPool staging_blocks{size_t{1} << 20};
  PinnedPool counters{sizeof(uint64_t)};
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_GPU_H_
