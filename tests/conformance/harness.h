// Runs nonzero through the HAL, and compares the result with the reference.

#ifndef DEVBROKER_TESTS_CONFORMANCE_HARNESS_H_
#define DEVBROKER_TESTS_CONFORMANCE_HARNESS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backends/hal/context.h"
#include "tests/conformance/reference.h"

namespace devbroker::conformance {

// OK if the rows are equal; otherwise an error that shows the first difference.
absl::Status CompareRows(std::span<const int64_t> actual, std::span<const int64_t> expected,
                         size_t rank);

// How an input reaches the first phase.
struct MarkOptions {
  uint64_t offset = 0;     // Elements before the input in its buffer.
  uint64_t piece = 0;      // Elements in each piece; 0 for a single piece.
  bool backwards = false;  // Whether the last piece is marked first.
  std::byte dirt{0xff};    // What the marks buffer holds beforehand.
};

// Works on one queue. A result that differs from the reference is an error, and so is a write
// outside the marks or the output. The input lies between hits, so a stray read changes the count.
class Harness {
 public:
  Harness(hal::Context& context, hal::Queue& queue) : context_(context), queue_(queue) {}

  // Runs the first phase and checks the count.
  absl::Status Mark(const Input& input, const MarkOptions& options = {});

  // The last Mark()'s marks, and the reference's hits for its input.
  hal::Marks marks() const { return marks_; }
  const std::vector<uint64_t>& hits() const { return hits_; }

  // Runs the second phase for all those hits, or for a window of them. The output starts `skew`
  // int64s past an aligned address.
  absl::Status CheckAll(const hal::Shape& shape, uint64_t origin = 0);
  absl::Status CheckWindow(const hal::Shape& shape, uint64_t origin, hal::Range window,
                           uint64_t skew = 0);

  // Runs the second phase on any marks, expecting the elements numbered `expected`.
  absl::Status CheckRows(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                         uint64_t first_hit, std::span<const uint64_t> expected, uint64_t skew = 0);

  // Both phases.
  absl::Status Check(const Input& input, const hal::Shape& shape, const MarkOptions& options = {});

 private:
  // Makes `buffer` at least `bytes` long, and sets that many bytes to `value`.
  absl::Status Prepare(std::unique_ptr<hal::Buffer>& buffer, uint64_t bytes, std::byte value);
  absl::Status CheckGuard(hal::Address guard, uint64_t bytes, std::byte value, const char* place);

  hal::Context& context_;
  hal::Queue& queue_;
  std::unique_ptr<hal::Buffer> input_buffer_;
  std::unique_ptr<hal::Buffer> marks_buffer_;
  std::unique_ptr<hal::Buffer> output_buffer_;
  hal::Marks marks_;
  std::vector<uint64_t> hits_;
};

}  // namespace devbroker::conformance

#endif  // DEVBROKER_TESTS_CONFORMANCE_HARNESS_H_
