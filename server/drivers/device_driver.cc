#include "server/drivers/device_driver.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/drivers/driver_process.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {

DeviceDriver::DeviceDriver(std::filesystem::path program, std::string device_id,
                           const hal::DeviceInfo& info)
    : program_(std::move(program)),
      device_id_(std::move(device_id)),
      hardware_id_(info.hardware_id),
      linger_(WorthLingering(info)) {}

void DeviceDriver::OpenContext(const std::vector<hal::UnitSet>& members, uint64_t budget_group,
                               Callback<std::shared_ptr<ContextProxy>> opened) {
  absl::StatusOr<std::shared_ptr<DriverProcess>> process = RunningProcess();
  if (!process.ok()) return opened(process.status());
  ContextProxy::Open(*std::move(process), members, budget_group, std::move(opened));
}

void DeviceDriver::Stop() {
  std::vector<std::shared_ptr<DriverProcess>> processes;
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
    processes.swap(processes_);
  }
  for (const std::shared_ptr<DriverProcess>& process : processes) process->Stop();
}

absl::StatusOr<std::shared_ptr<DriverProcess>> DeviceDriver::RunningProcess() {
  const MutexLock lock(mutex_);
  if (stopped_) return Error(reason::kShuttingDown, "the daemon is stopping");
  if (!processes_.empty() && !processes_.back()->ended()) return processes_.back();

  std::erase_if(processes_, [](const auto& process) { return process->finished(); });
  spdlog::info("starting the driver of {}", device_id_);
  ASSIGN_OR_RETURN(std::shared_ptr<DriverProcess> process,
                   DriverProcess::Start(program_, device_id_, linger_));
  wire::Request request;
  request.mutable_open_device()->set_hardware_id(hardware_id_);
  process->Notify(request);  // A failure shows when the first context is opened.
  processes_.push_back(process);
  return process;
}

}  // namespace devbroker::server
