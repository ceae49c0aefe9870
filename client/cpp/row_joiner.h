#ifndef DEVBROKER_CLIENT_CPP_ROW_JOINER_H_
#define DEVBROKER_CLIENT_CPP_ROW_JOINER_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace devbroker::internal {

// Turns the daemon's chunks, which can end within a row, into runs of whole rows.
class RowJoiner {
 public:
  using RowSink = std::function<absl::Status(absl::Span<const int64_t>)>;

  RowJoiner(size_t rank, RowSink sink) : rank_(rank), sink_(std::move(sink)) {}

  // `chunk` holds whole numbers, and is aligned like them, as a string's data is.
  absl::Status Add(absl::Span<const char> chunk);

 private:
  size_t rank_;
  RowSink sink_;
  std::vector<int64_t> partial_row_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_ROW_JOINER_H_
