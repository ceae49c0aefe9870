#ifndef DEVBROKER_SERVER_DRIVERS_DEVICE_DRIVER_H_
#define DEVBROKER_SERVER_DRIVERS_DEVICE_DRIVER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/hal/device_info.h"
#include "base/callback.h"
#include "base/mutex.h"
#include "server/drivers/context_proxy.h"

namespace devbroker::server {

// Serves one device through one driver process, which is started when it is first needed and again
// after it has ended. Thread-safe.
class DeviceDriver {
 public:
  DeviceDriver(std::filesystem::path program, std::string device_id, const hal::DeviceInfo& info);

  // Contexts with the same `budget_group` share one memory limit, and each call gives the whole of
  // it. With 0, the context is a group of its own.
  void OpenContext(const std::vector<hal::UnitSet>& members, uint64_t budget_group,
                   Callback<std::shared_ptr<ContextProxy>> opened);

  // Ends the process for good, and waits until its calls have failed.
  void Stop();

 private:
  absl::StatusOr<std::shared_ptr<DriverProcess>> RunningProcess();

  const std::filesystem::path program_;
  const std::string device_id_;
  const std::string hardware_id_;
  const bool linger_;
  Mutex mutex_;
  // The last is current. An earlier one stays until it has finished, so that its own thread never
  // drops the last reference to it.
  std::vector<std::shared_ptr<DriverProcess>> processes_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_DEVICE_DRIVER_H_
