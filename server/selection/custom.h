// A caller's own selector, given as data: conditions that reject, and weights that add to a score.

#ifndef DEVBROKER_SERVER_SELECTION_CUSTOM_H_
#define DEVBROKER_SERVER_SELECTION_CUSTOM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/inventory/inventory.h"

namespace devbroker::server {

// So many units and so many bytes of a device.
struct Amount {
  uint32_t units = 0;
  uint64_t memory = 0;
};

struct DeviceCondition {
  enum class Test : uint8_t {
    kNameContains,
    kVendorContains,
    kMinMemory,
    kMinFreeMemory,
    kMinFreeUnits,
    kNumaNode,
  };

  Test test = Test::kNameContains;
  uint64_t number = 0;
  std::string text;  // For the first two tests, which ignore letter case.
  bool negate = false;
};

// Numbered like devbroker.v1.DeviceMeasure.
enum class DeviceMeasure : uint8_t { kDevice = 0, kFreeUnit, kMemoryGiB, kFreeMemoryGiB };

struct DeviceWeight {
  std::optional<DeviceCondition> condition;
  int32_t points = 0;
  DeviceMeasure per = DeviceMeasure::kDevice;
};

struct CustomSelector {
  // No device has 2^34 of any measure, so within these limits a score is under 2^61.
  static constexpr size_t kMaxWeights = 64;
  static constexpr int32_t kMaxPoints = 1'000'000;

  std::vector<DeviceCondition> conditions;
  std::vector<DeviceWeight> weights;
};

// What the condition asks for: "at least 4 free units".
std::string Describe(const DeviceCondition& condition);
// What the device has instead: "2".
std::string DescribeActual(const DeviceCondition& condition, const Device& device, Amount free);
// What the points are for: "free units given NUMA node 1". It names the weight's term.
std::string Describe(const DeviceWeight& weight);

bool Meets(const DeviceCondition& condition, const Device& device, Amount free);
// Whether the device would meet the condition if more of it were free, or less.
bool CouldMeet(const DeviceCondition& condition, const Device& device);

// What the weight adds; nothing if the device does not meet its condition.
std::optional<int64_t> PointsOf(const DeviceWeight& weight, const Device& device, Amount free);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_CUSTOM_H_
