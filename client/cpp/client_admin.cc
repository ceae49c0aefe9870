// Client's calls that close, empty and find devices.

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "client/cpp/retry.h"
#include "devbroker/client.h"

namespace devbroker {
namespace {

template <typename Request>
absl::StatusOr<Request> Naming(const std::string& device) {
  if (device.empty()) return Error(reason::kBadRequest, "the device id is empty");
  RETURN_IF_ERROR(internal::CheckUtf8("the device id", device));
  Request request;
  request.set_device(device);
  return request;
}

// One DrainDevice call. OK once no holder is left.
absl::Status AwaitDeparture(const internal::Connection& connection,
                            const v1::DrainDeviceRequest& request, const DrainOptions& options,
                            internal::Retry& retry) {
  const auto feed = connection.Follow(request);
  for (absl::Duration timeout = connection.call_timeout();; timeout = absl::InfiniteDuration()) {
    const auto holders = feed->Read(timeout, options.stop);
    if (!holders) return internal::NoAnswer("the daemon", timeout);
    RETURN_IF_ERROR(holders->status());
    retry.Reset();
    if (options.on_holders) options.on_holders(**holders);
    if ((*holders)->remaining() == 0) return absl::OkStatus();
  }
}

}  // namespace

absl::StatusOr<v1::Device> Client::Cordon(const std::string& device_id,
                                          const std::string& reason) const {
  ASSIGN_OR_RETURN(auto request, Naming<v1::CordonDeviceRequest>(device_id));
  RETURN_IF_ERROR(internal::CheckUtf8("the reason", reason));
  request.set_reason(reason);
  ASSIGN_OR_RETURN(v1::CordonDeviceResponse response, connection_->Call(request));
  return std::move(*response.mutable_device());
}

absl::StatusOr<v1::Device> Client::Uncordon(const std::string& device_id) const {
  ASSIGN_OR_RETURN(const auto request, Naming<v1::UncordonDeviceRequest>(device_id));
  ASSIGN_OR_RETURN(v1::UncordonDeviceResponse response, connection_->Call(request));
  return std::move(*response.mutable_device());
}

absl::Status Client::Drain(const std::string& device_id, const DrainOptions& options) const {
  ASSIGN_OR_RETURN(auto request, Naming<v1::DrainDeviceRequest>(device_id));
  RETURN_IF_ERROR(internal::CheckUtf8("the reason", options.reason));
  request.set_reason(options.reason);
  if (options.deadline) *request.mutable_deadline() = internal::DurationMessage(*options.deadline);
  const internal::Countdown deadline(options.deadline.value_or(absl::InfiniteDuration()));
  internal::Retry retry({.patience = connection_->retry_timeout(), .stop = options.stop});
  while (!options.stop.stop_requested()) {
    const absl::Status ended = AwaitDeparture(*connection_, request, options, retry);
    if (ended.ok() || (!retry.After(ended) && !options.stop.stop_requested())) return ended;
    if (options.deadline) *request.mutable_deadline() = internal::DurationMessage(deadline.left());
  }
  return absl::CancelledError("the wait for the device's holders was stopped");
}

absl::StatusOr<v1::ListDevicesResponse> Client::Rescan() const {
  ASSIGN_OR_RETURN(v1::RescanDevicesResponse response,
                   connection_->Call(v1::RescanDevicesRequest()));
  v1::ListDevicesResponse inventory;
  *inventory.mutable_devices() = std::move(*response.mutable_devices());
  *inventory.mutable_drivers() = std::move(*response.mutable_drivers());
  return inventory;
}

}  // namespace devbroker
