#ifndef DEVBROKER_SERVER_DRIVERS_DRIVER_CALL_H_
#define DEVBROKER_SERVER_DRIVERS_DRIVER_CALL_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace devbroker::server {

// A call that a driver has made on its device.
struct DriverCall {
  std::string name;    // "queue", "allocation", "read", "write", "launch" or "finish".
  std::string kernel;  // For a launch.
  uint64_t bytes = 0;
  uint32_t repeats = 1;  // Like calls of one request are folded into the first.
};

// Hears of one request's calls, in order, on any thread and before the request's own callback.
using CallObserver = std::function<void(std::vector<DriverCall>)>;

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_DRIVER_CALL_H_
