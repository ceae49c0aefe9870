#include "backends/cuda/context.h"

#include "backends/cuda/queue.h"
#include "backends/kernels/nonzero_launch.h"
#include "base/status_macros.h"

namespace devbroker::cuda {

Context::~Context() { gpu_.primary->Activate().IgnoreError(); }

absl::StatusOr<Stream> Context::CreateStream(size_t member) {
  RETURN_IF_ERROR(gpu_.primary->Activate());
  return members_[member]->CreateStream();
}

absl::StatusOr<std::unique_ptr<hal::Queue>> Context::CreateQueue(size_t member) {
  ASSIGN_OR_RETURN(Stream stream, CreateStream(member));
  return MakeQueue(gpu_, std::move(stream));
}

absl::StatusOr<std::unique_ptr<hal::Buffer>> Context::Allocate(uint64_t bytes) {
  return gpu_.allocator->Allocate(bytes);
}

std::unique_ptr<hal::Buffer> Context::Wrap(std::span<std::byte> /*host_memory*/) { return nullptr; }

uint64_t Context::MarksBytes(uint64_t elements) const { return kernels::MarksBytes(elements); }

}  // namespace devbroker::cuda
