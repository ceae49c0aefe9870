#include "backends/host/traced_queue.h"

namespace devbroker::host {

void TracedQueue::Record(wire::Call::Kind kind, uint64_t bytes, const char* kernel) {
  for (wire::Call& call : *reply_.mutable_calls()) {
    if (call.kind() == kind && call.kernel() == kernel) {
      call.set_bytes(call.bytes() + bytes);
      call.set_repeats(call.repeats() + 1);
      return;
    }
  }
  wire::Call& call = *reply_.add_calls();
  call.set_kind(kind);
  if (kind == wire::Call::KIND_LAUNCH) call.set_kernel(kernel);
  call.set_bytes(bytes);
  call.set_repeats(1);
}

absl::Status TracedQueue::Write(std::span<const std::byte> from, hal::Address to) {
  Record(wire::Call::KIND_WRITE, from.size());
  return queue_.Write(from, to);
}

absl::Status TracedQueue::Read(hal::Address from, std::span<std::byte> to) {
  Record(wire::Call::KIND_READ, to.size());
  return queue_.Read(from, to);
}

absl::Status TracedQueue::AddScalar(hal::Address first, uint64_t elements, int32_t value) {
  Record(wire::Call::KIND_LAUNCH, 0, "add_scalar");
  return queue_.AddScalar(first, elements, value);
}

absl::Status TracedQueue::MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                                      hal::Marks marks) {
  Record(wire::Call::KIND_LAUNCH, 0, "nonzero_mark");
  return queue_.MarkNonzero(input, test, piece, marks);
}

absl::StatusOr<uint64_t> TracedQueue::CountMarks(hal::Marks marks) {
  Record(wire::Call::KIND_LAUNCH, 0, "nonzero_count");
  return queue_.CountMarks(marks);
}

absl::Status TracedQueue::WriteCoordinates(hal::Marks marks, const hal::Shape& shape,
                                           uint64_t origin, hal::Range hits, hal::Address output) {
  Record(wire::Call::KIND_LAUNCH, 0, "nonzero_write");
  return queue_.WriteCoordinates(marks, shape, origin, hits, output);
}

absl::StatusOr<absl::Duration> TracedQueue::Finish() {
  Record(wire::Call::KIND_FINISH);
  return queue_.Finish();
}

}  // namespace devbroker::host
