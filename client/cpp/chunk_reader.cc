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
  chunk.resize(std::min<uint64_t>(limit, left_bytes()));
  return Read(absl::MakeSpan(chunk));
}

absl::Status ChunkReader::Read(absl::Span<char> into) {
  if (tensor_->source()) {
    source_used_ = true;
    for (size_t filled = 0; filled < into.size();) {
      ASSIGN_OR_RETURN(const size_t got, tensor_->source()(into.subspan(filled)));
      if (got == 0) return WrongSize(tensor_->spec(), total_bytes_, offset_ + filled);
      filled += got;
    }
  } else {
    // GCC 12's std::ranges::copy would go byte by byte.
    std::copy_n(tensor_->data().data() + offset_, into.size(), into.data());
  }
  offset_ += into.size();
  return absl::OkStatus();
}

}  // namespace devbroker::internal
