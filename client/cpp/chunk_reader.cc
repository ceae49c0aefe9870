#include "client/cpp/chunk_reader.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::internal {
namespace {

absl::Status WrongSize(const v1::TensorSpec& spec, uint64_t needed, uint64_t given) {
  return Error(reason::kBadTensor, "the shape [", absl::StrJoin(spec.shape(), ", "), "] needs ",
               Plural(needed, "byte"), ", but the data has ", given);
}

}  // namespace

absl::StatusOr<ChunkReader> ChunkReader::Create(const HostTensor& tensor) {
  ASSIGN_OR_RETURN(const uint64_t bytes, SizeInBytes(tensor.spec()));
  if (!tensor.source() && tensor.data().size() != bytes) {
    return WrongSize(tensor.spec(), bytes, tensor.data().size());
  }
  return ChunkReader(tensor, bytes);
}

bool ChunkReader::Rewind() {
  if (source_used_) return false;
  offset_ = 0;
  return true;
}

absl::Status ChunkReader::Read(size_t limit, std::string& chunk) {
  const size_t bytes = std::min<uint64_t>(limit, left_bytes());
  if (tensor_->source()) {
    source_used_ = true;
    chunk.resize(bytes);
    for (size_t filled = 0; filled < bytes;) {
      ASSIGN_OR_RETURN(const size_t got, tensor_->source()({&chunk[filled], bytes - filled}));
      if (got == 0) return WrongSize(tensor_->spec(), total_bytes_, offset_ + filled);
      filled += got;
    }
  } else {
    const absl::Span<const char> piece = tensor_->data().subspan(offset_, bytes);
    chunk.assign(piece.begin(), piece.end());
  }
  offset_ += bytes;
  return absl::OkStatus();
}

}  // namespace devbroker::internal
