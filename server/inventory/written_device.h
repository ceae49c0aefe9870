// A simulation file's devices as they are written: each value is checked, and none is filled in.

#ifndef DEVBROKER_SERVER_INVENTORY_WRITTEN_DEVICE_H_
#define DEVBROKER_SERVER_INVENTORY_WRITTEN_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/hal/device_info.h"
#include "server/inventory/yaml_file.h"

namespace devbroker::server {

// Counted as aliases are followed, so that a small file can't describe a huge machine.
inline constexpr size_t kMaxSimulatedDevices = 32'768;  // With their sub-devices.
inline constexpr uint32_t kMaxSimulatedUnits = 4096;    // Of one device.
inline constexpr size_t kMaxSimulatedUnitsInAll = size_t{1} << 20;

// A number of equal groups of units, or each group's size.
using WrittenGroups = std::variant<uint32_t, std::vector<uint32_t>>;

struct WrittenDevice {
  FileLine place;
  std::optional<std::string> id;
  std::optional<std::string> hardware_id;
  std::optional<std::string> backend;
  std::optional<hal::DeviceType> type;
  std::optional<std::string> name;
  std::optional<std::string> vendor;
  std::optional<std::string> platform;
  std::optional<std::vector<std::string>> aspects;
  std::optional<bool> has_kernels;
  std::optional<hal::Enforcement> isolation;  // Of compute.
  std::optional<uint32_t> units;
  std::optional<uint64_t> memory;
  std::optional<uint32_t> numa_node;
  std::map<hal::AffinityDomain, WrittenGroups> affinity_domains;
  std::vector<WrittenDevice> sub_devices;
};

// Errors call the text `file`.
absl::StatusOr<std::vector<WrittenDevice>> ReadWrittenDevices(const std::string& yaml,
                                                              const std::string& file);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_WRITTEN_DEVICE_H_
