// The text at the front of a .npy file: a Python dictionary that describes the array.

#ifndef DEVBROKER_CLIENT_CLI_NPY_HEADER_H_
#define DEVBROKER_CLIENT_CLI_NPY_HEADER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "devbroker/v1/tensor.pb.h"

namespace devbroker::cli {

inline constexpr absl::string_view kNpyMagic = "\x93NUMPY";

// Reads a dictionary such as "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }".
// BAD_FILE if it is malformed, or if the elements are not of a type that devbroker has.
absl::StatusOr<v1::TensorSpec> ParseNpyHeader(absl::string_view text);

// All that comes before the data in a .npy file of int64 with the shape [count, rank].
std::string NpyPreambleForCoordinates(uint64_t count, uint64_t rank);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_NPY_HEADER_H_
