#ifndef DEVBROKER_SERVER_RPC_LEASE_STREAMS_H_
#define DEVBROKER_SERVER_RPC_LEASE_STREAMS_H_

#include <grpcpp/support/server_callback.h>

#include "absl/status/statusor.h"
#include "devbroker/v1/lease.pb.h"
#include "server/access/visitor.h"
#include "server/leases/lessor.h"
#include "server/rpc/handover.h"
#include "server/rpc/seats.h"

namespace devbroker::server {

using HoldLeaseReactor = grpc::ServerWriteReactor<v1::HoldLeaseResponse>;
using WatchLeaseReactor = grpc::ServerWriteReactor<v1::WatchLeaseResponse>;
using OccupyLeaseReactor = grpc::ServerWriteReactor<v1::OccupyLeaseResponse>;

// These serve one call each, with a reactor that owns itself, and that has one of `seats` for as
// long as the call is open.
HoldLeaseReactor* StartHoldingLease(Lessor& lessor, Seats& seats, Handovers& handovers,
                                    absl::StatusOr<Visitor> caller,
                                    const v1::HoldLeaseRequest& request);
WatchLeaseReactor* StartWatchingLease(Lessor& lessor, Seats& seats, absl::StatusOr<Visitor> caller,
                                      const v1::WatchLeaseRequest& request);
OccupyLeaseReactor* StartOccupyingLease(Lessor& lessor, Seats& seats,
                                        absl::StatusOr<Visitor> caller,
                                        const v1::OccupyLeaseRequest& request);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_LEASE_STREAMS_H_
