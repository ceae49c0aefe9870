// Converts between the HAL's values and the driver protocol's messages.

#ifndef DEVBROKER_BACKENDS_HOST_WIRE_H_
#define DEVBROKER_BACKENDS_HOST_WIRE_H_

#include <string>

#include "absl/status/statusor.h"
#include "backends/hal/device_info.h"
#include "devbroker/driver/v1/driver.pb.h"

namespace devbroker {

namespace wire = driver::v1;

namespace host {

// The packet that each side sends first, and the check of the other side's.
std::string HelloPacket();
absl::Status CheckHello(absl::string_view packet);

wire::Failure ToWire(const absl::Status& status);
absl::Status FromWire(const wire::Failure& failure);
// A reply that has only a failure.
wire::Reply ReplyWith(const absl::Status& failure);

wire::Device ToWire(const hal::DeviceInfo& info);
// Fails for a description that breaks hal::DeviceInfo's contract.
absl::StatusOr<hal::DeviceInfo> FromWire(const wire::Device& device);

}  // namespace host
}  // namespace devbroker

#endif  // DEVBROKER_BACKENDS_HOST_WIRE_H_
