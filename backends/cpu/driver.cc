// The native_cpu back end: one device, whose units are the cores that the process may use.

#include "backends/hal/driver.h"

#include <hwy/highway.h>

#include <algorithm>
#include <utility>

#include "backends/cpu/device.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/system_files.h"
#include "backends/cpu/topology.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::cpu {
namespace {

constexpr char kHardwareId[] = "host";

std::string VendorName(const std::string& signature) {
  if (signature == "GenuineIntel") return "Intel";
  if (signature == "AuthenticAMD") return "AMD";
  return signature.empty() ? "unknown" : signature;
}

// Grids, work groups and warps have no meaning here, so their fields stay 0.
absl::StatusOr<hal::DeviceInfo> DescribeHost() {
  ASSIGN_OR_RETURN(Topology topology, ReadTopology());
  hal::DeviceInfo info;
  info.hardware_id = kHardwareId;
  info.name = topology.model.empty() ? "Host processor" : topology.model;
  info.vendor = VendorName(topology.vendor);
  info.platform = "Native CPU";
  info.type = hal::DeviceType::kCpu;
  info.memory_bytes =
      std::min(topology.memory_bytes, CgroupMemoryLimit("/").value_or(topology.memory_bytes));
  info.clock_mhz = ClockMhz("/", topology.cores.front().cpus.front());
  info.compute_capability = InstructionSet();
  for (const hal::UnitInfo& core : topology.cores) info.compute_units += core.cpus.size();
  info.numa_node = topology.numa_node;
  info.aspects = {"cpu",
                  "fp16",
                  "fp64",
                  "atomic64",
                  "host_debuggable",
                  "queue_profiling",
                  "usm_device_allocations",
                  "usm_host_allocations",
                  "usm_atomic_host_allocations",
                  "usm_shared_allocations",
                  "usm_atomic_shared_allocations",
                  "usm_system_allocations"};
  info.has_kernels = true;
  info.units = std::move(topology.cores);
  info.compute_enforcement = hal::Enforcement::kExclusive;
  return info;
}

class Driver final : public hal::Driver {
 public:
  absl::StatusOr<hal::Listing> List() override {
    ASSIGN_OR_RETURN(hal::DeviceInfo host, DescribeHost());
    return hal::Listing{
        .runtime_version = absl::StrCat("Highway ", HWY_MAJOR, ".", HWY_MINOR, ".", HWY_PATCH),
        .devices = {std::move(host)}};
  }

  absl::StatusOr<std::unique_ptr<hal::Device>> Open(const std::string& hardware_id) override {
    if (hardware_id != kHardwareId) {
      return Error(reason::kDriverError, "the CPU driver has no device ", Quote(hardware_id));
    }
    ASSIGN_OR_RETURN(hal::DeviceInfo host, DescribeHost());
    return MakeDevice(std::move(host));
  }
};

}  // namespace
}  // namespace devbroker::cpu

namespace devbroker::hal {

std::unique_ptr<Driver> MakeDriver() { return std::make_unique<cpu::Driver>(); }

}  // namespace devbroker::hal
