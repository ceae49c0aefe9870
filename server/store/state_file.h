#ifndef DEVBROKER_SERVER_STORE_STATE_FILE_H_
#define DEVBROKER_SERVER_STORE_STATE_FILE_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace devbroker::server {

// Opens the state database at the current format version. It is created if there is none, and
// backed up and migrated if it is older. One that is refused stays as it is. The caller holds the
// folder's lock.
absl::StatusOr<Database> OpenStateDatabase(const std::filesystem::path& file);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_STATE_FILE_H_
