#include "tests/conformance/harness.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace devbroker::conformance {
namespace {

constexpr uint64_t kGuardBytes = 1024;
constexpr std::byte kGuard{0xa5};

template <typename... Pieces>
absl::Status Mismatch(const Pieces&... pieces) {
  return absl::DataLossError(absl::StrCat(pieces...));
}

}  // namespace

absl::Status CompareRows(std::span<const int64_t> actual, std::span<const int64_t> expected,
                         size_t rank) {
  if (actual.size() != expected.size()) {
    return Mismatch("there are ", actual.size(), " coordinates, not ", expected.size());
  }
  const auto difference = std::ranges::mismatch(actual, expected).in1;
  if (difference == actual.end()) return absl::OkStatus();
  const size_t row = static_cast<size_t>(difference - actual.begin()) / rank;
  return Mismatch("row ", row, " of ", actual.size() / rank, " is [",
                  absl::StrJoin(actual.subspan(row * rank, rank), ", "), "], not [",
                  absl::StrJoin(expected.subspan(row * rank, rank), ", "), "]");
}

absl::Status Harness::Mark(const Input& input, const MarkOptions& options) {
  const uint64_t elements = input.elements();
  const uint64_t width = SizeOf(input.type);
  const uint64_t start = options.offset * width;
  RETURN_IF_ERROR(Prepare(input_buffer_, start + input.bytes.size() + kGuardBytes, kGuard));
  RETURN_IF_ERROR(queue_.Write(input.bytes, {input_buffer_.get(), start}));
  const uint64_t marks_bytes = context_.MarksBytes(elements);
  RETURN_IF_ERROR(Prepare(marks_buffer_, marks_bytes + kGuardBytes, options.dirt));
  marks_ = {marks_buffer_.get(), elements};

  const uint64_t step = options.piece == 0 ? elements : options.piece;
  std::vector<hal::Range> pieces;
  for (uint64_t first = 0; first < elements; first += step) {
    pieces.push_back({first, std::min(step, elements - first)});
  }
  if (options.backwards) std::ranges::reverse(pieces);
  for (const hal::Range piece : pieces) {
    RETURN_IF_ERROR(queue_.MarkNonzero({input_buffer_.get(), start + piece.first * width},
                                       hal::TestFor(input.type), piece, marks_));
  }
  ASSIGN_OR_RETURN(const uint64_t count, queue_.CountMarks(marks_));
  hits_ = HitsOf(input);
  if (count != hits_.size()) {
    return Mismatch("counted ", count, " hits, not ", hits_.size(), ", in ", elements, " of ",
                    hal::NameOf(input.type));
  }
  return CheckGuard({marks_.buffer, marks_bytes}, kGuardBytes, options.dirt, "after the marks");
}

absl::Status Harness::CheckAll(const hal::Shape& shape, uint64_t origin) {
  if (hits_.empty()) return absl::OkStatus();
  return CheckWindow(shape, origin, {0, hits_.size()});
}

absl::Status Harness::CheckWindow(const hal::Shape& shape, uint64_t origin, hal::Range window,
                                  uint64_t skew) {
  return CheckRows(marks_, shape, origin, window.first,
                   std::span(hits_).subspan(window.first, window.count), skew);
}

absl::Status Harness::CheckRows(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                uint64_t first_hit, std::span<const uint64_t> expected,
                                uint64_t skew) {
  std::vector<int64_t> actual(expected.size() * shape.size());
  const uint64_t start = kGuardBytes + skew * sizeof(int64_t);
  const uint64_t end = start + actual.size() * sizeof(int64_t);
  RETURN_IF_ERROR(Prepare(output_buffer_, end + kGuardBytes, kGuard));
  hal::Buffer* output = output_buffer_.get();
  RETURN_IF_ERROR(
      queue_.WriteCoordinates(marks, shape, origin, {first_hit, expected.size()}, {output, start}));
  RETURN_IF_ERROR(queue_.Read({output, start}, std::as_writable_bytes(std::span(actual))));
  const absl::Status rows =
      CompareRows(actual, CoordinatesOf(expected, shape, origin), shape.size());
  if (!rows.ok()) {
    return Mismatch(rows.message(), ", for shape ", hal::FormatShape(shape), ", origin ", origin,
                    " and first hit ", first_hit);
  }
  RETURN_IF_ERROR(CheckGuard({output, 0}, start, kGuard, "before the output"));
  return CheckGuard({output, end}, kGuardBytes, kGuard, "after the output");
}

absl::Status Harness::Check(const Input& input, const hal::Shape& shape,
                            const MarkOptions& options) {
  RETURN_IF_ERROR(Mark(input, options));
  return CheckAll(shape);
}

absl::Status Harness::Prepare(std::unique_ptr<hal::Buffer>& buffer, uint64_t bytes,
                              std::byte value) {
  if (buffer == nullptr || buffer->size() < bytes) {
    RETURN_IF_ERROR(queue_.Finish().status());
    ASSIGN_OR_RETURN(buffer, context_.Allocate(std::bit_ceil(bytes)));
  }
  return queue_.Write(Bytes(bytes, value), {buffer.get(), 0});
}

absl::Status Harness::CheckGuard(hal::Address guard, uint64_t bytes, std::byte value,
                                 const char* place) {
  Bytes actual(bytes);
  RETURN_IF_ERROR(queue_.Read(guard, actual));
  if (actual != Bytes(bytes, value)) return Mismatch("something wrote to the bytes ", place);
  return absl::OkStatus();
}

}  // namespace devbroker::conformance
