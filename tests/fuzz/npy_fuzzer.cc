// .npy files and .npz archives.

#include <sys/mman.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "client/cli/npy_reader.h"
#include "devbroker/tensor.h"
#include "tests/fuzz/fuzzing.h"

namespace devbroker {

void Fuzz(absl::string_view input) {
  UniqueFd file(memfd_create("input", 0));
  Require(std::cmp_equal(pwrite(file.get(), input.data(), input.size(), 0), input.size()),
          "the input is stored");
  absl::StatusOr<cli::NpyReader> reader = cli::NpyReader::FromDescriptor(std::move(file), "input");
  if (!reader.ok()) return RequireFit(reader.status());

  const uint64_t promised = SizeInBytes(reader->spec()).value();
  Require(promised / (cli::NpzMember::kMaxExpansion + 1) <= input.size(), "expansion is bounded");
  std::vector<char> block(4099);
  for (uint64_t total = 0;;) {
    const absl::StatusOr<size_t> size = reader->Read(absl::MakeSpan(block));
    if (!size.ok()) return RequireFit(size.status());
    if (*size == 0) return Require(total == promised, "the data is as long as the shape says");
    total += *size;
  }
}

}  // namespace devbroker
