#ifndef DEVBROKER_BACKENDS_HAL_QUEUE_H_
#define DEVBROKER_BACKENDS_HAL_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "backends/hal/buffer.h"
#include "backends/hal/tensor.h"

namespace devbroker::hal {

// What nonzero's first phase leaves for its second: a bit for each of `elements` > 0 elements, and
// counts, in a layout of the driver's choice. The second phase never reads the input, so an input
// that changes meanwhile can't make it write out of bounds.
struct Marks {
  Buffer* buffer = nullptr;  // Of at least Context::MarksBytes(elements); need not be cleared.
  uint64_t elements = 0;
};

// An input can be marked in pieces that start at multiples of this many elements.
inline constexpr uint64_t kMarkAlignment = 32768;

// `count` > 0 consecutive elements or hits.
struct Range {
  uint64_t first = 0;
  uint64_t count = 0;
};

// Runs work in order on one member of a context. A call may return before its work is done, unless
// it says otherwise. One thread makes, uses and destroys a queue. Callers keep every range within
// its buffer and every address aligned to its element's width.
class Queue {
 public:
  virtual ~Queue() = default;

  // Copies to the device. `from` may be reused as soon as the call returns.
  virtual absl::Status Write(std::span<const std::byte> from, Address to) = 0;

  // Copies from the device, and waits for the copy.
  virtual absl::Status Read(Address from, std::span<std::byte> to) = 0;

  // Fills a buffer with zeros.
  virtual absl::Status Clear(Buffer& buffer) = 0;

  // Adds `value` in place to `elements` > 0 int32s, starting at `first`. Sums wrap around.
  virtual absl::Status AddScalar(Address first, uint64_t elements, int32_t value) = 0;

  // Nonzero's first phase, for the marks in `piece`; `input` is the piece's first element. A piece
  // starts at a multiple of kMarkAlignment, and ends at one or at `marks.elements`.
  virtual absl::Status MarkNonzero(Address input, ElementTest test, Range piece, Marks marks) = 0;

  // Waits, and returns the number of hits. Call it once, after every piece is marked.
  virtual absl::StatusOr<uint64_t> CountMarks(Marks marks) = 0;

  // Nonzero's second phase: writes `hits.count` rows of `shape.size()` > 0 int64 coordinates to
  // `output`, and nothing else. Mark 0 stands for the element at row-major index `origin` of
  // `shape`. May be called again for other hits.
  virtual absl::Status WriteCoordinates(Marks marks, const Shape& shape, uint64_t origin,
                                        Range hits, Address output) = 0;

  // Whether WriteCoordinates() may also come before CountMarks(), once the marks have been made in
  // one piece. `hits` may then reach past the last hit, and only those that there are get written.
  virtual bool WritesAhead() const { return false; }

  // Waits for all earlier work. Returns the time that kernels took since the last Finish(),
  // by the device's own clock.
  virtual absl::StatusOr<absl::Duration> Finish() = 0;
};

}  // namespace devbroker::hal

#endif  // DEVBROKER_BACKENDS_HAL_QUEUE_H_
