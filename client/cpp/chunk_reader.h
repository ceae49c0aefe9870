#ifndef DEVBROKER_CLIENT_CPP_CHUNK_READER_H_
#define DEVBROKER_CLIENT_CPP_CHUNK_READER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "devbroker/tensor.h"

namespace devbroker::internal {

inline constexpr size_t kChunkBytes = size_t{1} << 20;

// The most tensor data in one message, either way. gRPC's default limit is 4 MiB.
inline constexpr size_t kMaxInlineBytes = size_t{3} << 20;

// Reads a HostTensor's data once, from its memory or its source. The tensor must outlive it.
class ChunkReader {
 public:
  // BAD_TENSOR for a bad description, or for memory of another size than it says.
  static absl::StatusOr<ChunkReader> Create(const HostTensor& tensor);

  uint64_t total_bytes() const { return total_bytes_; }
  uint64_t left_bytes() const { return total_bytes_ - offset_; }

  // Replaces `chunk` with the next `limit` bytes, or with all that are left if they are fewer.
  // BAD_TENSOR if the source ends early.
  absl::Status Read(size_t limit, std::string& chunk);
  // The same, for exactly as many bytes as `into` has.
  absl::Status Read(absl::Span<char> into);

  // Goes back to the start, unless a source has been read from.
  bool Rewind();

 private:
  ChunkReader(const HostTensor& tensor, uint64_t bytes) : tensor_(&tensor), total_bytes_(bytes) {}

  const HostTensor* tensor_;
  uint64_t total_bytes_;
  uint64_t offset_ = 0;
  bool source_used_ = false;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_CHUNK_READER_H_
