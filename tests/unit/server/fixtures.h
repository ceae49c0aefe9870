// Described machines, awaited answers and scratch folders.

#ifndef DEVBROKER_TESTS_UNIT_SERVER_FIXTURES_H_
#define DEVBROKER_TESTS_UNIT_SERVER_FIXTURES_H_

#include <gtest/gtest.h>

#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/callback.h"
#include "base/random_id.h"
#include "server/inventory/inventory.h"
#include "tests/unit/server/manual_clock.h"

namespace devbroker::server {

inline constexpr uint64_t kGiB = uint64_t{1} << 30;

struct Described {
  std::string backend;
  std::string hardware_id;
  hal::DeviceType type = hal::DeviceType::kGpu;
  uint32_t units = 8;
  bool has_kernels = true;
};

// Each device has 1 GiB for each unit, and no reserve.
inline std::unique_ptr<Inventory> MachineOf(const std::vector<Described>& devices,
                                            std::vector<DriverListing> drivers = {}) {
  for (const Described& device : devices) {
    if (drivers.empty() || drivers.back().backend != device.backend) {
      drivers.push_back({.backend = device.backend, .state = DriverState::kAvailable});
    }
    drivers.back().devices.push_back({.hardware_id = device.hardware_id,
                                      .type = device.type,
                                      .memory_bytes = device.units * kGiB,
                                      .has_kernels = device.has_kernels,
                                      .units = std::vector<hal::UnitInfo>(device.units)});
  }
  return std::make_unique<Inventory>(std::move(drivers), 0);
}

// Receives a callback's value, from any thread.
template <typename T>
class Awaited {
 public:
  Callback<T> callback() const {
    return [promise = promise_](absl::StatusOr<T> value) { promise->set_value(std::move(value)); };
  }
  bool ready() const {
    return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  absl::StatusOr<T> Get() { return future_.get(); }

 private:
  std::shared_ptr<std::promise<absl::StatusOr<T>>> promise_ =
      std::make_shared<std::promise<absl::StatusOr<T>>>();
  std::future<absl::StatusOr<T>> future_ = promise_->get_future();
};

class FolderTest : public testing::Test {
 protected:
  FolderTest() { std::filesystem::create_directories(folder_); }
  ~FolderTest() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ =
      std::filesystem::path(testing::TempDir()) / RandomId("devbroker");
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_SERVER_FIXTURES_H_
