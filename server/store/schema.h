#ifndef DEVBROKER_SERVER_STORE_SCHEMA_H_
#define DEVBROKER_SERVER_STORE_SCHEMA_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace devbroker::server {

// Opens the state database at the current format version, creating it if there is none. A file that
// is damaged, newer or another program's is refused and left as it is.
absl::StatusOr<Database> OpenStateDatabase(const std::filesystem::path& file);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_SCHEMA_H_
