#ifndef DEVBROKER_SERVER_STORE_INSPECTION_H_
#define DEVBROKER_SERVER_STORE_INSPECTION_H_

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"

namespace devbroker::server {

// The format version of a sound state database, or 0 if there is none yet. One that is damaged,
// newer or another program's is refused. No file is made or changed.
absl::StatusOr<int64_t> InspectStateFile(const std::filesystem::path& file);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_INSPECTION_H_
