// The checks of API requests, and what is done with those that pass. An input's first byte says
// which message the rest is.

#include <google/protobuf/stubs/logging.h>

#include <span>
#include <vector>

#include "server/leases/plan.h"
#include "server/rpc/from_api.h"
#include "server/rpc/job_from_api.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/machine.h"

namespace devbroker {
namespace server {
namespace {

void Try(const v1::AcquireLeaseRequest& message) {
  Visitor user;
  user.max_priority = 10;
  absl::StatusOr<LeaseRequest> request = FromApi(message, user, MixedInventory());
  if (!request.ok()) return RequireFit(request.status());
  Require(request->ttl && request->priority <= user.max_priority, "a user gets no admin's lease");
  for (Part& part : request->parts) part.use = request->use;

  // The second time, the request meets its own first grant. The ledger aborts on a double booking.
  Ledger ledger(MixedInventory());
  for (int round = 0; round < 2; ++round) {
    const Plan plan = MakePlan(request->parts, ledger);
    if (plan.refusal) return StakeClaim(request->parts, Reach::kEveryDevice, "claimed", ledger);
    for (const Placement& placement : plan.placements) {
      Require(!placement.resources.units.empty(), "a partition has a unit");
      ledger.Move(*placement.device, placement.resources, Use::kFree, Use::kLeased);
    }
  }
}

void Try(const v1::Tensor& message) {
  const absl::StatusOr<hal::TensorSpec> spec = FromApi(message.spec());
  if (!spec.ok()) return RequireFit(spec.status());
  if (spec->bytes() > size_t{1} << 16) return;
  std::vector<std::byte> memory(spec->bytes());
  TensorWriter writer(*spec, LayoutOf(message.spec()), memory);
  const absl::string_view data = message.data();
  absl::Status status = writer.Append(data.substr(0, data.size() / 3));
  if (status.ok()) status = writer.Append(data.substr(data.size() / 3));
  if (status.ok()) status = writer.Finish();
  RequireFit(status);
  Require(status.ok() == (data.size() == spec->bytes()), "data is taken if it fits the shape");
}

void Try(const v1::UpdateLeaseRequest& message) { RequireFit(FromApi(message).status()); }

void Try(const v1::SynchronizeRequest& message) {
  RequireFit(FromApi(message, MixedInventory()).status());
}

template <typename Message>
void TryAs(absl::string_view bytes) {
  const google::protobuf::LogSilencer quiet;
  if (Message message; message.ParseFromArray(bytes.data(), bytes.size())) Try(message);
}

}  // namespace
}  // namespace server

void Fuzz(absl::string_view input) {
  if (input.empty()) return;
  switch (input[0]) {
    case 't':
      return server::TryAs<v1::Tensor>(input.substr(1));
    case 'u':
      return server::TryAs<v1::UpdateLeaseRequest>(input.substr(1));
    case 's':
      return server::TryAs<v1::SynchronizeRequest>(input.substr(1));
    default:
      return server::TryAs<v1::AcquireLeaseRequest>(input.substr(1));
  }
}

}  // namespace devbroker
