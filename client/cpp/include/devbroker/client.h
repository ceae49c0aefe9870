// The devbroker client library. This header brings in all of it.
//
//   absl::StatusOr<Client> client = Client::Connect();
//   absl::StatusOr<Lease> lease = client->Acquire({.device = "gpu", .share = {{1, 4}}});
//   const std::vector<float> values = {0, 1.5, 0, 0, 0, -2};
//   absl::StatusOr<NonzeroResult> result =
//       client->Nonzero(HostTensor::Of(values, {2, 3}), {.target = *lease});
//   // result->coordinates is {0, 1,  1, 2}.

#ifndef DEVBROKER_CLIENT_H_
#define DEVBROKER_CLIENT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "devbroker/buffer.h"
#include "devbroker/connect_options.h"
#include "devbroker/context.h"
#include "devbroker/custom_selector.h"
#include "devbroker/decision_watch.h"
#include "devbroker/drain_options.h"
#include "devbroker/error.h"
#include "devbroker/job.h"
#include "devbroker/lease.h"
#include "devbroker/lease_watch.h"
#include "devbroker/occupation.h"
#include "devbroker/request_options.h"
#include "devbroker/sub_device.h"
#include "devbroker/target.h"
#include "devbroker/tensor.h"
#include "devbroker/token_options.h"
#include "devbroker/v1/admin.pb.h"
#include "devbroker/v1/decision.pb.h"
#include "devbroker/v1/device.pb.h"
#include "devbroker/v1/usage.pb.h"
#include "devbroker/v1/version.pb.h"

namespace devbroker {

// A connection to one daemon. Thread-safe. Copies are cheap, and share the connection and the
// current device. While the daemon is away, a call tries again for the retry timeout, unless it
// says otherwise, and then fails with UNAVAILABLE. Calls work again once the daemon is back.
class Client {
 public:
  // `address` is "unix:PATH", a path with a slash in it, or "HOST:PORT". If it is empty, the daemon
  // is the one in DEVBROKER_SERVER, else the user's own, else the system's. UNAVAILABLE, with the
  // cause, if none answers.
  static absl::StatusOr<Client> Connect(const std::string& address = "",
                                        const ConnectOptions& options = {});

  // Where the daemon was found.
  const std::string& address() const;

  // The daemon's version and revision, and its drivers' runtime versions.
  absl::StatusOr<v1::GetVersionResponse> Version() const;

  // Access

  // Who the daemon takes this client for.
  absl::StatusOr<v1::Caller> WhoAmI() const;

  // The answer has the only copy of the secret. These two are not tried again.
  absl::StatusOr<v1::CreateTokenResponse> CreateToken(const TokenOptions& options = {}) const;
  // Gives the ids of that token and of those that were made with it, which are all revoked.
  absl::StatusOr<std::vector<std::string>> RevokeToken(const std::string& id) const;
  // The caller's valid tokens, or for an admin everyone's.
  absl::StatusOr<std::vector<v1::Token>> Tokens() const;

  // For admins: the newest `limit` of their actions, newest first.
  absl::StatusOr<std::vector<v1::AdminAction>> AdminActions(size_t limit = 100) const;

  // Devices

  // The inventory, or its devices of one type, and the state of each driver.
  absl::StatusOr<v1::ListDevicesResponse> Devices(
      v1::DeviceType type = v1::DEVICE_TYPE_UNSPECIFIED) const;

  // The number of distinct GPUs and accelerators: hardware that two drivers see counts once, and a
  // CPU not at all. Device indices count the whole inventory, so this is not their bound.
  absl::StatusOr<int> DeviceCount() const;

  // Sets the current device, by index into Devices() or by id. BAD_SELECTOR if there is no such
  // device, and then nothing changes.
  absl::Status SetDevice(int64_t index);
  absl::Status SetDevice(const std::string& id);
  void ClearDevice();

  // The current device, as it was when it was set. While there is none, the default selector
  // chooses anew for each call.
  std::optional<v1::Device> CurrentDevice() const;

  // The processes that are using the devices, with or without a lease.
  absl::StatusOr<v1::ListProcessesResponse> Processes() const;

  // For admins. Cordon() closes a device to new leases, and Uncordon() opens it. Drain() cordons
  // it, gives its holders notice, and waits until none is left. Rescan() lists the devices anew.
  absl::StatusOr<v1::Device> Cordon(const std::string& device_id,
                                    const std::string& reason = "") const;
  absl::StatusOr<v1::Device> Uncordon(const std::string& device_id) const;
  absl::Status Drain(const std::string& device_id, const DrainOptions& options = {}) const;
  absl::StatusOr<v1::ListDevicesResponse> Rescan() const;

  // Decisions

  // Says which device `part` would get now, and takes nothing. A refusal is not an error here.
  absl::StatusOr<v1::Decision> Select(const Part& part = {}) const;

  // The same for parts that are placed in turn: a decision for each, up to the first refusal.
  absl::StatusOr<std::vector<v1::Decision>> SelectParts(const std::vector<Part>& parts) const;

  // Selects among all devices, however busy, and then fails with NOT_IN_CONTEXT unless the winner
  // is in the context. A lease stands for its default context, and a queue for its own.
  absl::StatusOr<v1::Decision> SelectInContext(const Part& part, const Context& context) const;
  absl::StatusOr<v1::Decision> SelectInContext(const Part& part, const Target& queue) const;

  absl::StatusOr<v1::Decision> GetDecision(uint64_t id) const;

  // The newest `limit` decisions that pass `filter`, newest first, from as many pages as it takes.
  absl::StatusOr<std::vector<v1::Decision>> Decisions(const v1::DecisionFilter& filter = {},
                                                      size_t limit = 100) const;

  // The same, going on from an earlier answer's `next_page_token`, which is empty at the end.
  absl::StatusOr<v1::ListDecisionsResponse> DecisionPage(const v1::DecisionFilter& filter,
                                                         size_t limit,
                                                         const std::string& page_token = "") const;

  // Follows the decisions that pass `filter`. The watch has begun when this returns.
  absl::StatusOr<DecisionWatch> WatchDecisions(const v1::DecisionFilter& filter = {},
                                               const WatchOptions& options = {}) const;

  // Leases

  // Leases a part of a device. A refusal is NO_DEVICE, DEVICES_BUSY or QUOTA_EXCEEDED, with the
  // detail "decision_id". UNAVAILABLE has the detail "request_id", with which a retry is safe.
  absl::StatusOr<Lease> Acquire(const Part& part = {}, const LeaseOptions& options = {}) const;

  // Leases several parts, all or none, as the partitions of one lease.
  absl::StatusOr<Lease> AcquireParts(const std::vector<Part>& parts,
                                     const LeaseOptions& options = {}) const;

  // The same, for a lease that nothing renews or releases but calls that name its id. It can't
  // be `tied`, nor have `on_event` or `on_lost`.
  absl::StatusOr<v1::Lease> AcquireDetached(const std::vector<Part>& parts,
                                            const LeaseOptions& options = {}) const;

  // Finds a lease, also one that ended lately.
  absl::StatusOr<v1::Lease> GetLease(const std::string& id) const;
  // The active leases that the caller may see, oldest first.
  absl::StatusOr<std::vector<v1::Lease>> Leases() const;
  // The same with those that are ending, and so still have their units.
  absl::StatusOr<std::vector<v1::Lease>> Holders() const;
  absl::StatusOr<v1::Lease> RenewLease(const std::string& id) const;
  absl::StatusOr<v1::Lease> ReleaseLease(const std::string& id) const;
  // Removes labels and sets others, all at once. Lease::description() keeps the first ones.
  absl::StatusOr<v1::Lease> ChangeLabels(const std::string& id, const LabelChange& change) const;
  // Follows a lease, which must be the caller's own or the caller an admin. The watch has begun
  // when this returns.
  absl::StatusOr<LeaseWatch> WatchLease(const std::string& id,
                                        const LeaseWatchOptions& options = {}) const;
  // Ends anyone's lease. For admins.
  absl::StatusOr<v1::Lease> RevokeLease(const std::string& id) const;
  // Call it before starting a program on a lease. WRONG_USE if that would break a promise.
  absl::StatusOr<Occupation> OccupyLease(const std::string& id,
                                         const OccupyOptions& options = {}) const;
  // The requests in line, first in line first.
  absl::StatusOr<std::vector<v1::Waiter>> Waiters() const;
  // Device-hours by owner and then by device, from as many pages as it takes.
  absl::StatusOr<std::vector<v1::Usage>> Usage(const v1::GetUsageRequest& request = {}) const;

  // Sub-devices and contexts

  // The partition of a lease or a queue, as the root that sub-devices are split from.
  absl::StatusOr<SubDevice> Root(const Target& target = {}) const;

  // Makes a context over any of one partition's sub-devices and their root, each named once.
  absl::StatusOr<Context> CreateContext(std::vector<SubDevice> members,
                                        const RequestOptions& options = {}) const;

  // The latest driver calls that were made for a lease, in all its partitions, oldest first.
  absl::StatusOr<std::vector<v1::DriverCall>> DriverCalls(const Target& lease = {}) const;

  // Buffers and jobs

  // Copies a tensor into a new buffer. `target` must be a lease or a queue. A tensor past the
  // budget is refused with OVER_BUDGET before much of it is read.
  absl::StatusOr<Buffer> Upload(const HostTensor& tensor, const Target& target = {},
                                const TransferOptions& options = {}) const;

  // Finds the coordinates of the elements that are not zero, as numpy.argwhere does. Takes one
  // call if the input and the largest possible result fit in a message, and streams otherwise. It
  // is not tried again if its output is a buffer, nor once a stream has used a source or a sink.
  absl::StatusOr<NonzeroResult> Nonzero(const Input& input,
                                        const NonzeroOptions& options = {}) const;

  // Queues nonzero on a lease, and returns at once. `output` is kBuffer or kCount. A HostTensor can
  // have at most 3 MiB: upload a larger one first.
  absl::StatusOr<Job> SubmitNonzero(const Input& input, Output output, const Target& target = {},
                                    const RequestOptions& options = {}) const;

  // Adds `value` to each element of an int32 buffer, in place, and waits for that. Sums wrap
  // around. After UNAVAILABLE it may have been added: only SubmitAddScalar() is tried again.
  absl::StatusOr<v1::Job> AddScalar(const BufferView& buffer, int32_t value,
                                    const AddScalarOptions& options = {}) const;

  // Queues the same, and returns at once. Jobs that use one buffer run in the order of their
  // arrival, whatever their queues.
  absl::StatusOr<AddScalarJob> SubmitAddScalar(const BufferView& buffer, int32_t value,
                                               const Target& target = {},
                                               const RequestOptions& options = {}) const;

  // Waits for all of this user's earlier work on a queue, a lease or a device. Fails with the error
  // of the first submitted job there whose failure no call has reported yet. It is not tried again,
  // since a restart loses the work that it waits for.
  absl::StatusOr<v1::SynchronizeResponse> Synchronize(
      const Target& target = {}, absl::Duration timeout = absl::InfiniteDuration()) const;

 private:
  struct CurrentDeviceSlot;

  explicit Client(std::shared_ptr<const internal::Connection> connection);

  // `target` with the defaults applied and an index turned into an id: a lease or a device name.
  absl::StatusOr<Target> Resolve(const Target& target, const BufferView* input = nullptr) const;

  std::shared_ptr<const internal::Connection> connection_;
  std::shared_ptr<CurrentDeviceSlot> current_;
};

// The lease in DEVBROKER_LEASE, which serves the calls that name no target.
std::optional<std::string> DefaultLeaseId();

}  // namespace devbroker

#endif  // DEVBROKER_CLIENT_H_
