// The tables of the state database, in each format version.

#ifndef DEVBROKER_SERVER_STORE_SCHEMA_H_
#define DEVBROKER_SERVER_STORE_SCHEMA_H_

#include <cstdint>

#include "server/store/database.h"

namespace devbroker::server {

inline constexpr int64_t kApplicationId = 0x64766272;  // "dvbr"
inline constexpr int64_t kFormatVersion = 4;

// Changes the format in one transaction. An empty database has version 0.
absl::Status Migrate(Database& database, int64_t from_version, int64_t to_version);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_SCHEMA_H_
