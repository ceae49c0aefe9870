// The fixture of tests that speak the driver protocol to a device, as the daemon does.

#ifndef DEVBROKER_TESTS_CONFORMANCE_SERVICE_FIXTURE_H_
#define DEVBROKER_TESTS_CONFORMANCE_SERVICE_FIXTURE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "backends/host/channel.h"
#include "backends/host/wire.h"
#include "base/mapping.h"
#include "tests/conformance/device_test.h"
#include "tests/conformance/metered_driver.h"

namespace devbroker::conformance {

// Whose queue a request runs on.
struct Place {
  uint64_t context = 0;
  uint32_t member = 0;
};

struct Segment {
  uint64_t id = 0;
  std::span<std::byte> memory;

  template <typename T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(memory.data()), memory.size() / sizeof(T)};
  }
};

wire::Request WriteOf(uint64_t buffer, const Segment& from);
wire::Request ReadOf(uint64_t buffer, const Segment& to);
wire::Request AddOf(uint64_t buffer, hal::Range elements, int32_t value);
// These take bools of rank 1, and only count unless they are given an output.
wire::Request NonzeroOf(const Segment& input);
wire::Request NonzeroOf(uint64_t buffer, uint64_t elements);
wire::Request Into(const Segment& output, wire::Request nonzero);
wire::Request KeptAs(uint64_t buffer, uint64_t limit, wire::Request nonzero);

absl::Status StatusOf(const wire::Reply& reply);
// Such as "queue", "write 4096" or "launch nonzero_mark x3".
std::vector<std::string> TraceOf(const wire::Reply& reply);

// Runs the drivers' own service on a thread, over the device under a Meter.
class ServiceFixture : public DeviceTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  Meter& meter() { return meter_; }
  // What every later request gives as its memory limit.
  void SetBudget(uint64_t bytes) { budget_ = bytes; }

  // Zeroed shared memory, which lasts as long as the test.
  Segment NewSegment(uint64_t bytes);
  // The members are the first unit, the last, all of them, and then the same again.
  uint64_t Open(uint32_t members, uint64_t budget_group = 0);
  void Close(uint64_t context);
  void Free(uint64_t context, uint64_t buffer);

  // Returns the request's id.
  uint64_t Send(Place place, wire::Request request);
  wire::Reply Await(uint64_t id);
  wire::Reply Call(Place place, wire::Request request) {
    return Await(Send(place, std::move(request)));
  }

 private:
  void Notify(const wire::Request& request, int attachment = -1);

  Meter meter_;
  uint64_t budget_ = 64 << 20;
  uint64_t last_id_ = 0;
  std::deque<Mapping> mappings_;
  std::map<uint64_t, wire::Reply> replies_;
  std::unique_ptr<host::Channel> channel_;
  std::thread service_;
};

}  // namespace devbroker::conformance

#endif  // DEVBROKER_TESTS_CONFORMANCE_SERVICE_FIXTURE_H_
