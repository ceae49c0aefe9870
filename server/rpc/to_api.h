// The core's values as API messages.

#ifndef DEVBROKER_SERVER_RPC_TO_API_H_
#define DEVBROKER_SERVER_RPC_TO_API_H_

#include "devbroker/v1/admin.pb.h"
#include "devbroker/v1/buffer.pb.h"
#include "devbroker/v1/context.pb.h"
#include "devbroker/v1/decision.pb.h"
#include "devbroker/v1/device.pb.h"
#include "devbroker/v1/job.pb.h"
#include "devbroker/v1/lease.pb.h"
#include "devbroker/v1/token.pb.h"
#include "server/access/visitor.h"
#include "server/jobs/job_report.h"
#include "server/jobs/requests.h"
#include "server/leases/lease.h"

namespace devbroker::server {

struct DeviceHealth;

// The decisions in one message. With their framing they stay under gRPC's default limit of 4 MiB.
inline constexpr size_t kMaxMessageBytes = size_t{4000} << 10;

v1::Device ToApi(const Device& device, const Resources& free, const DeviceHealth& health);
v1::Driver ToApi(const DriverListing& driver);
v1::Decision ToApi(const Decision& decision);
v1::Caller ToApi(const Visitor& visitor);
v1::Token ToApi(const TokenRecord& token);
v1::AdminAction ToApi(const AdminAction& action);
v1::Lease ToApi(const Lease& lease);
v1::PlaceInLine ToApi(const PlaceInLine& place);
v1::Waiter ToApi(const Waiter& waiter);
v1::LeaseEvent ToApi(const LeaseEvent& event);
v1::Buffer ToApi(const BufferInfo& buffer);
v1::SubDevice ToApi(const SubDevice& sub_device);
v1::Context ToApi(const ContextInfo& context);
v1::DriverCall ToApi(const TracedCall& call);
v1::NonzeroResult ToApi(const NonzeroSummary& summary);
v1::Job ToApi(const JobReport& job);
v1::SynchronizeResponse ToApi(const Synchronized& synchronized);

// Fills a response that carries a job and all its coordinates. It lets go of the window before the
// caller can hear, so that the caller's next job finds the segment warm.
template <typename Response>
void FillResult(const JobReport& job, Window window, Response& response) {
  *response.mutable_job() = ToApi(job);
  response.mutable_coordinates()->assign(reinterpret_cast<const char*>(window.bytes.data()),
                                         window.bytes.size());
  window = {};
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_TO_API_H_
