#include "backends/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "backends/cuda/errors.h"
#include "base/status_macros.h"

namespace devbroker::cuda {

absl::Status Staging::Write(std::span<const std::byte> from, CUdeviceptr to) {
  constexpr absl::string_view kAction = "copy to the device";
  for (size_t done = 0; done < from.size(); done += pool_.block_bytes()) {
    const size_t bytes = std::min(from.size() - done, pool_.block_bytes());
    ASSIGN_OR_RETURN(const Slot* slot, NextSlot());
    RETURN_IF_ERROR(Check(cuEventSynchronize(slot->copied.get()), kAction));
    std::memcpy(slot->block.get(), from.data() + done, bytes);
    RETURN_IF_ERROR(
        Check(cuMemcpyHtoDAsync(to + done, slot->block.get(), bytes, stream_), kAction));
    RETURN_IF_ERROR(Check(cuEventRecord(slot->copied.get(), stream_), kAction));
  }
  return absl::OkStatus();
}

absl::Status Staging::Read(CUdeviceptr from, std::span<std::byte> to) {
  constexpr absl::string_view kAction = "copy from the device";
  const Slot* arriving = nullptr;
  std::span<std::byte> destination;
  // Each turn asks for one chunk, and then takes delivery of the one before.
  while (!to.empty() || arriving != nullptr) {
    const size_t bytes = std::min(to.size(), pool_.block_bytes());
    const Slot* slot = nullptr;
    if (bytes > 0) {
      ASSIGN_OR_RETURN(slot, NextSlot());
      RETURN_IF_ERROR(Check(cuMemcpyDtoHAsync(slot->block.get(), from, bytes, stream_), kAction));
      RETURN_IF_ERROR(Check(cuEventRecord(slot->copied.get(), stream_), kAction));
    }
    if (arriving != nullptr) {
      RETURN_IF_ERROR(Check(cuEventSynchronize(arriving->copied.get()), kAction));
      std::memcpy(destination.data(), arriving->block.get(), destination.size());
    }
    arriving = slot;
    destination = to.first(bytes);
    to = to.subspan(bytes);
    from += bytes;
  }
  return absl::OkStatus();
}

absl::StatusOr<Staging::Slot*> Staging::NextSlot() {
  Slot& slot = slots_[turn_++ % slots_.size()];
  if (slot.block == nullptr) {
    ASSIGN_OR_RETURN(slot.copied, CreateEvent(CU_EVENT_DISABLE_TIMING));
    ASSIGN_OR_RETURN(slot.block, pool_.Borrow());
  }
  return &slot;
}

}  // namespace devbroker::cuda
