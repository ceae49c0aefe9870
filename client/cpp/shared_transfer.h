#ifndef DEVBROKER_CLIENT_CPP_SHARED_TRANSFER_H_
#define DEVBROKER_CLIENT_CPP_SHARED_TRANSFER_H_

#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "client/cpp/chunk_reader.h"
#include "client/cpp/transfer.h"
#include "devbroker/v1/companion.pb.h"

namespace devbroker::internal {

struct Stubs;

struct SharedTransfer {
  v1::TransferRequest::Start start;  // Without its ticket.
  ChunkReader* input = nullptr;
  Receiver* output = nullptr;
  // Takes the answers that are neither input nor output.
  std::function<absl::Status(const v1::TransferResponse&)> on_answer;
};

// Runs a transfer through the daemon's shared memory. Gives nothing if that can't be had, and then
// has done nothing.
std::optional<absl::Status> TryShared(Stubs& stubs, SharedTransfer transfer,
                                      const TransferOptions& options);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_SHARED_TRANSFER_H_
