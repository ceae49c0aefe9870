// Client's connection and devices.

#include "devbroker/client.h"

#include <cstdlib>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cpp/address.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"

namespace devbroker {
namespace {

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

using OpenResult = absl::StatusOr<std::shared_ptr<const internal::Connection>>;

OpenResult Open(const std::string& text, const internal::Secrets& secrets,
                const ConnectOptions& options) {
  ASSIGN_OR_RETURN(const internal::Address address, internal::ParseAddress(text));
  return internal::Connection::Open(address, secrets, options);
}

// A failed handshake says little of its cause, least of all to the side that was turned away.
const char* AdviceFor(const std::string& address, const internal::Secrets& secrets,
                      absl::string_view cause) {
  const bool answered = !absl::StrContains(cause, "refused") &&
                        !absl::StrContains(cause, "resolve") &&
                        !absl::StrContains(cause, "did not answer");
  if (!answered || !internal::ParseAddress(address)->is_tcp()) {
    return "check the address, and that devbrokerd is running";
  }
  if (!secrets.any())
    return "if it serves TLS, give its CA certificate, and a token or a client certificate";
  return "check that it serves TLS, that its certificate has this name and is signed by the CA, "
         "and that your own, if any, is valid";
}

// `origin` is added to the address in an error, to say where it came from.
OpenResult OpenNamed(const std::string& address, absl::string_view origin,
                     const internal::Secrets& secrets, const ConnectOptions& options) {
  OpenResult connection = Open(address, secrets, options);
  const absl::Status& status = connection.status();
  if (HasReason(status, reason::kBadRequest)) {
    return Error(reason::kBadRequest, status.message(), origin);
  }
  if (!absl::IsUnavailable(status)) return connection;
  return absl::UnavailableError(absl::StrCat("can't reach a daemon at ", Printable(address), origin,
                                             ": ", status.message(), "; ",
                                             AdviceFor(address, secrets, status.message())));
}

OpenResult OpenDefault(const internal::Secrets& secrets, const ConnectOptions& options) {
  std::vector<std::string> sockets;
  if (const auto own = UserSocket()) sockets.push_back(own->string());
  sockets.emplace_back(kSystemSocket);

  std::vector<std::string> failures;
  for (const std::string& socket : sockets) {
    OpenResult connection = Open("unix:" + socket, secrets, options);
    const absl::Status& status = connection.status();
    if (!absl::IsUnavailable(status) && !HasReason(status, reason::kBadRequest)) return connection;
    failures.push_back(absl::StrCat(Printable(socket), " (", connection.status().message(), ")"));
  }
  return absl::UnavailableError(
      absl::StrCat("can't reach a daemon at ", absl::StrJoin(failures, " or "),
                   "; start one by running 'devbrokerd', or name one in DEVBROKER_SERVER"));
}

absl::StatusOr<v1::Device> DeviceAt(const Client& client, int64_t index) {
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, client.Devices());
  const int size = inventory.devices_size();
  if (index < 0 || index >= size) {
    return Error(reason::kBadSelector, "there is no device with index ", index,
                 "; the inventory has ", Plural(size, "device"), ", counted from 0");
  }
  return inventory.devices(static_cast<int>(index));
}

}  // namespace

struct Client::CurrentDeviceSlot {
  void Set(std::optional<v1::Device> value) {
    const MutexLock lock(mutex);
    device = std::move(value);
  }

  Mutex mutex;
  std::optional<v1::Device> device ABSL_GUARDED_BY(mutex);
};

std::optional<std::string> DefaultLeaseId() { return Variable("DEVBROKER_LEASE"); }

absl::StatusOr<Client> Client::Connect(const std::string& address, const ConnectOptions& options) {
  const std::optional<std::string> named = Variable("DEVBROKER_SERVER");
  ASSIGN_OR_RETURN(const internal::Secrets secrets, internal::ReadSecrets(options.credentials));
  OpenResult connection;
  if (!address.empty()) {
    connection = OpenNamed(address, "", secrets, options);
  } else if (named) {
    connection = OpenNamed(*named, " (from DEVBROKER_SERVER)", secrets, options);
  } else {
    connection = OpenDefault(secrets, options);
  }
  RETURN_IF_ERROR(connection.status());
  return Client(*std::move(connection));
}

Client::Client(std::shared_ptr<const internal::Connection> connection)
    : connection_(std::move(connection)), current_(std::make_shared<CurrentDeviceSlot>()) {}

const std::string& Client::address() const { return connection_->address(); }

absl::StatusOr<v1::GetVersionResponse> Client::Version() const {
  return connection_->Call(v1::GetVersionRequest());
}

absl::StatusOr<v1::ListDevicesResponse> Client::Devices(v1::DeviceType type) const {
  v1::ListDevicesRequest request;
  request.set_type(type);
  return connection_->Call(request);
}

absl::StatusOr<int> Client::DeviceCount() const {
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, Devices());
  std::set<std::string> hardware;
  for (const v1::Device& device : inventory.devices()) {
    if (device.type() == v1::DEVICE_TYPE_GPU || device.type() == v1::DEVICE_TYPE_ACCELERATOR) {
      hardware.insert(device.hardware_id().empty() ? device.id() : device.hardware_id());
    }
  }
  return static_cast<int>(hardware.size());
}

absl::StatusOr<v1::ListProcessesResponse> Client::Processes() const {
  return connection_->Call(v1::ListProcessesRequest());
}

absl::Status Client::SetDevice(int64_t index) {
  ASSIGN_OR_RETURN(v1::Device device, DeviceAt(*this, index));
  current_->Set(std::move(device));
  return absl::OkStatus();
}

absl::Status Client::SetDevice(const std::string& id) {
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, Devices());
  for (const v1::Device& device : inventory.devices()) {
    if (device.id() != id) continue;
    current_->Set(device);
    return absl::OkStatus();
  }
  return Error(reason::kBadSelector, "there is no device with the id ", Quote(id));
}

void Client::ClearDevice() { current_->Set(std::nullopt); }

std::optional<v1::Device> Client::CurrentDevice() const {
  const MutexLock lock(current_->mutex);
  return current_->device;
}

absl::StatusOr<Target> Client::Resolve(const Target& target, const BufferView* input) const {
  const Target::Scope& scope = target.scope();
  if (const auto* lease = std::get_if<Target::LeaseScope>(&scope)) {
    if (lease->id.empty()) return Error(reason::kBadRequest, "the lease id is empty");
    RETURN_IF_ERROR(internal::CheckUtf8("the lease id", lease->id));
    RETURN_IF_ERROR(internal::CheckUtf8("the context id", lease->context_id));
    RETURN_IF_ERROR(internal::CheckUtf8("the sub-device id", lease->sub_device_id));
    return target;
  }
  if (const auto* name = std::get_if<Target::DeviceName>(&scope)) {
    RETURN_IF_ERROR(internal::CheckUtf8("the device", name->selector));
    return name->selector.empty() ? Target::OnDevice("default") : target;
  }
  if (const auto* index = std::get_if<Target::DeviceIndex>(&scope)) {
    ASSIGN_OR_RETURN(const v1::Device device, DeviceAt(*this, index->index));
    return Target::OnDevice(device.id());
  }
  if (input != nullptr) return Target::OnQueue(input->buffer.lease_id(), input->buffer.partition());
  if (const std::optional<std::string> lease = DefaultLeaseId()) {
    RETURN_IF_ERROR(internal::CheckUtf8("DEVBROKER_LEASE", *lease));
    return Target::OnLease(*lease);
  }
  const std::optional<v1::Device> current = CurrentDevice();
  return Target::OnDevice(current ? current->id() : "default");
}

}  // namespace devbroker
