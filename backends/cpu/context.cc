#include "backends/cpu/context.h"

#include <utility>

#include "backends/cpu/buffer.h"
#include "backends/cpu/nonzero.h"
#include "backends/cpu/queue.h"
#include "base/error.h"

namespace devbroker::cpu {
namespace {

class Context final : public hal::Context {
 public:
  explicit Context(std::vector<CpuList> members) : members_(std::move(members)) {}

  absl::StatusOr<std::unique_ptr<hal::Queue>> CreateQueue(size_t member) override {
    if (member >= members_.size()) {
      return Error(reason::kDriverError, "the context has no member ", member);
    }
    return MakeQueue(members_[member]);
  }

  absl::StatusOr<std::unique_ptr<hal::Buffer>> Allocate(uint64_t bytes) override {
    return AllocateBuffer(bytes);
  }

  std::unique_ptr<hal::Buffer> Wrap(std::span<std::byte> host_memory) override {
    return std::make_unique<Buffer>(host_memory);
  }

  uint64_t MarksBytes(uint64_t elements) const override { return TileMarks::BytesFor(elements); }

 private:
  const std::vector<CpuList> members_;
};

}  // namespace

std::unique_ptr<hal::Context> MakeContext(std::vector<CpuList> members) {
  return std::make_unique<Context>(std::move(members));
}

}  // namespace devbroker::cpu
