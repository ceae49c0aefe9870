// What the tests of the C++ library share.

#ifndef DEVBROKER_TESTS_E2E_LIBRARY_FIXTURE_H_
#define DEVBROKER_TESTS_E2E_LIBRARY_FIXTURE_H_

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "devbroker/client.h"
#include "gtest/gtest.h"
#include "tests/e2e/daemon_process.h"

namespace devbroker {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// "OK", else the error's reason, else its code.
template <typename Result>
std::string Outcome(const Result& result) {
  const std::string reason = ErrorReason(StatusOf(result));
  return reason.empty() ? absl::StatusCodeToString(StatusOf(result).code()) : reason;
}

// A failure throws, which fails the test with the status.
template <typename T>
T Must(absl::StatusOr<T> result) {
  return std::move(result).value();
}

// A client of a daemon of the test's own, whose log is shown if the test fails.
class DaemonTest : public ::testing::Test {
 protected:
  void Start() {
    unsetenv("DEVBROKER_LEASE");
    ASSERT_EQ(daemon_.Start(), absl::OkStatus());
    client_ = Must(Client::Connect(daemon_.address()));
  }

  void TearDown() override {
    if (HasFailure()) std::cerr << "The daemon's log:\n" << daemon_.Log();
  }

  DaemonProcess daemon_;
  std::optional<Client> client_;
};

// The daemon has the real devices, and DEVBROKER_TEST_DEVICE selects the one under test.
class DeviceTest : public DaemonTest {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(Start());
    const char* selector = std::getenv("DEVBROKER_TEST_DEVICE");
    const std::string id =
        Must(client_->Select({.device = selector ? selector : "cpu"})).selected();
    const v1::ListDevicesResponse inventory = Must(client_->Devices());
    const auto found = std::ranges::find(inventory.devices(), id, &v1::Device::id);
    ASSERT_NE(found, inventory.devices().end()) << "DEVBROKER_TEST_DEVICE selects no device";
    device_ = *found;
  }

  Lease Acquire(const LeaseOptions& options = {}) {
    return Must(client_->Acquire({.device = device_.id()}, options));
  }
  Lease AcquireWithBudget(uint64_t bytes) {
    return Must(client_->Acquire({.device = device_.id(), .memory_bytes = bytes}));
  }

  v1::Device device_;
};

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_E2E_LIBRARY_FIXTURE_H_
