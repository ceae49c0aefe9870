#include "client/cpp/row_joiner.h"

#include <bit>

#include "base/status_macros.h"

namespace devbroker::internal {

static_assert(std::endian::native == std::endian::little, "coordinates are used as they arrive");

absl::Status RowJoiner::Add(absl::Span<const char> chunk) {
  if (chunk.empty()) return absl::OkStatus();
  if (rank_ == 0 || chunk.size() % sizeof(int64_t) != 0) {
    return absl::InternalError("the daemon sent a chunk that is not made of coordinates");
  }
  absl::Span<const int64_t> numbers(reinterpret_cast<const int64_t*>(chunk.data()),
                                    chunk.size() / sizeof(int64_t));
  if (!partial_row_.empty()) {
    const absl::Span<const int64_t> rest = numbers.subspan(0, rank_ - partial_row_.size());
    for (const int64_t number : rest) partial_row_.push_back(number);
    numbers.remove_prefix(rest.size());
    if (partial_row_.size() < rank_) return absl::OkStatus();
    RETURN_IF_ERROR(sink_(partial_row_));
  }
  const absl::Span<const int64_t> rows = numbers.first(numbers.size() - numbers.size() % rank_);
  partial_row_.assign(rows.end(), numbers.end());
  return rows.empty() ? absl::OkStatus() : sink_(rows);
}

}  // namespace devbroker::internal
