// The model's words for the machine, the operator's settings and what clients ask for. Like the
// rest of the model, it uses nothing of the server's.

#ifndef DEVBROKER_TESTS_MODEL_WORLD_H_
#define DEVBROKER_TESTS_MODEL_WORLD_H_

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace devbroker::model {

using Millis = int64_t;
inline constexpr Millis kNever = INT64_MAX / 4;  // It can be added to a time.
inline constexpr uint64_t kGiB = uint64_t{1} << 30;
inline constexpr uint64_t kUnlimited = UINT64_MAX;

// A set of a root device's units, one bit for each.
using Units = uint32_t;

struct Device {
  std::string_view id;
  char hardware = 0;
  int root = 0;  // Like every device number, an index into kDevices.
  bool gpu = false;
  Units units = 0;
  uint64_t memory = 0;
};

// GPU `a` has two halves, and two drivers see it.
inline constexpr std::array<Device, 6> kDevices = {{
    {"cuda-a", 'a', 0, true, 0xff, 8 * kGiB},
    {"cuda-a.0", 'a', 0, true, 0x0f, 4 * kGiB},
    {"cuda-a.1", 'a', 0, true, 0xf0, 4 * kGiB},
    {"cuda-b", 'b', 3, true, 0x0f, 4 * kGiB},
    {"opencl-a", 'a', 4, true, 0x0f, 8 * kGiB},
    {"native_cpu-host", 'h', 5, false, 0xff, 8 * kGiB},
}};
inline constexpr int kDeviceCount = kDevices.size();
inline constexpr int kGpuB = 3;

inline bool Overlap(int a, int b) {
  return kDevices[a].root == kDevices[b].root && (kDevices[a].units & kDevices[b].units) != 0;
}
inline bool OtherView(int a, int b) {
  return kDevices[a].hardware == kDevices[b].hardware && kDevices[a].root != kDevices[b].root;
}

struct Holding {
  int device = 0;
  Units units = 0;
  uint64_t memory = 0;

  bool operator==(const Holding&) const = default;
};

// What the drivers list.
struct Machine {
  bool cuda_failed = false;
  bool reversed = false;  // The order of the GPUs.
  Units units_of_b = kDevices[kGpuB].units;

  bool Hides(int device) const { return cuda_failed && kDevices[device].id.starts_with("cuda"); }
  Units UnitsOf(int device) const {
    if (Hides(device)) return 0;
    return device == kGpuB ? units_of_b : kDevices[device].units;
  }
  bool Lists(const Holding& held) const { return (held.units & ~UnitsOf(held.device)) == 0; }
  bool Lost(const Holding& held) const { return !Lists(held) && !Hides(held.device); }

  auto operator<=>(const Machine&) const = default;
};

inline constexpr int kOwners = 4;

struct Quota {
  uint64_t leases = kUnlimited;
  uint64_t units = kUnlimited;
  uint64_t memory = kUnlimited;

  bool operator==(const Quota&) const = default;
};

struct Cordon {
  bool whole_hardware = false;
  std::optional<Millis> drain_deadline;  // kNever for a drain that only waits.
};

// All that an operator or a rescan can change.
struct Conditions {
  Machine machine;
  std::map<int, Cordon> cordons;
  std::array<Quota, kOwners> quotas;
  Millis lifetime = kNever;
  Millis idle_timeout = kNever;
  Millis grace = 2000;

  bool Closed(int device) const {
    return std::ranges::any_of(cordons, [&](const auto& entry) {
      const auto& [other, cordon] = entry;
      return machine.UnitsOf(other) != 0 &&
             (Overlap(device, other) || (cordon.whole_hardware && OtherView(device, other)));
    });
  }
};

// One part of a request.
struct Wish {
  std::optional<int> device;  // Else any of the type.
  bool gpu = true;
  int count = 0;  // With neither this nor `exact`, the whole device.
  Units exact = 0;
  std::optional<uint64_t> memory;
  bool distinct = false;

  bool Accepts(int other) const { return device ? *device == other : kDevices[other].gpu == gpu; }
};

struct Request {
  int owner = 0;
  std::vector<Wish> wishes;
  uint64_t request_id = 0;  // 0 for none.
  Millis ttl = kNever;
  Millis wait = 0;
  int priority = 0;
  bool preemptible = false;
};

}  // namespace devbroker::model

#endif  // DEVBROKER_TESTS_MODEL_WORLD_H_
