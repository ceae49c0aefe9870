// Cordons and quarantines, as rows of the state database.

#ifndef DEVBROKER_SERVER_STORE_DEVICE_ROWS_H_
#define DEVBROKER_SERVER_STORE_DEVICE_ROWS_H_

#include <vector>

#include "server/store/database.h"
#include "server/store/device_record.h"

namespace devbroker::server {

absl::Status ReplaceDevice(Database& database, const DeviceRecord& device);

// The devices that are cordoned or quarantined, in order of id.
absl::StatusOr<std::vector<DeviceRecord>> ReadDevices(Database& database);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DEVICE_ROWS_H_
