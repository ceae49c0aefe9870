#include "client/cpp/shared_transfer.h"

#include <grpcpp/client_context.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

#include "base/mapping.h"
#include "base/packet.h"
#include "base/status_macros.h"
#include "client/cpp/companion.h"
#include "client/cpp/retry.h"
#include "client/cpp/stubs.h"

namespace devbroker::internal {
namespace {

// At most about this much of the daemon's memory counts as this process's at a time.
constexpr size_t kResidentBytes = size_t{16} << 20;

// The files that the daemon lends in one call.
class Loans {
 public:
  Loans(const Companion& companion, const SharedTransfer& transfer,
        const ProgressCallback& progress)
      : companion_(companion), transfer_(transfer), progress_(progress) {}

  absl::Status Fill(const v1::SharedBytes& input) {
    ChunkReader* const data = transfer_.input;
    if (data == nullptr || input.size_bytes() != data->left_bytes()) return BrokenStream();
    return EachChunk(input, [&](absl::Span<char> chunk) {
      RETURN_IF_ERROR(data->Read(chunk));
      ReportSent(*data, progress_);
      return absl::OkStatus();
    });
  }

  absl::Status Deliver(const v1::SharedBytes& output) {
    if (transfer_.output == nullptr) return BrokenStream();
    return EachChunk(output, [&](absl::Span<char> chunk) {
      // A call that ends early clears its memory, so the sink gets a copy that is known to be
      // whole.
      copy_.assign(chunk.data(), chunk.size());
      return recalled() ? absl::OkStatus() : transfer_.output->Take(copy_);
    });
  }

  // Whether the daemon has ended the call. It sends nothing else while a file is lent.
  bool recalled() const { return companion_.Await(absl::ZeroDuration()); }

  // Takes the next file from the companion connection.
  absl::Status Map() {
    std::array<char, 16> buffer = {};
    const absl::StatusOr<Packet> packet = ReceivePacket(companion_.fd(), buffer);
    struct stat file = {};
    if (!packet.ok() || fstat(packet->attachment.get(), &file) != 0) {
      return absl::ResourceExhaustedError("this process can't take the daemon's shared memory");
    }
    ASSIGN_OR_RETURN(Mapping mapping, Mapping::Create(packet->attachment.get(), file.st_size));
    mapping_.emplace(std::move(mapping));
    return absl::OkStatus();
  }

 private:
  template <typename Visit>
  absl::Status EachChunk(const v1::SharedBytes& lent, Visit visit) {
    if (!mapping_ || lent.size_bytes() > mapping_->memory().size()) return BrokenStream();
    const std::span<std::byte> all = mapping_->memory().first(lent.size_bytes());
    for (size_t start = 0; start < all.size(); start += kResidentBytes) {
      const std::span<std::byte> part =
          all.subspan(start).first(std::min(kResidentBytes, all.size() - start));
      if (lent.new_file()) Mapping::Prefault(part);
      const absl::Span<char> bytes(reinterpret_cast<char*>(part.data()), part.size());
      for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
        RETURN_IF_ERROR(visit(bytes.subspan(at, kChunkBytes)));
        if (recalled()) return absl::OkStatus();
      }
      if (all.size() > kResidentBytes) Mapping::Vacate(part);
    }
    return absl::OkStatus();
  }

  const Companion& companion_;
  const SharedTransfer& transfer_;
  const ProgressCallback& progress_;
  std::optional<Mapping> mapping_;
  std::string copy_;
};

}  // namespace

std::optional<absl::Status> TryShared(Stubs& stubs, SharedTransfer transfer,
                                      const TransferOptions& options) {
  const Countdown timeout(options.timeout);
  const std::optional<Companion> companion =
      Companion::Connect(stubs.companion_path, timeout.left());
  if (!companion) return std::nullopt;
  grpc::ClientContext context;
  stubs.main.Prepare(context, timeout.left());
  const auto stream = stubs.companion.Transfer(&context);
  v1::TransferRequest request;
  *request.mutable_start() = std::move(transfer.start);
  request.mutable_start()->set_ticket(companion->ticket());
  stream->Write(request);  // If it fails, Finish() says why.
  request.mutable_done();

  Loans loans(*companion, transfer, options.progress);
  // An answer is held back until the next has come, and its file has been mapped. Until the caller
  // has heard or given anything, it can still turn to a stream.
  std::optional<v1::TransferResponse> held;
  bool begun = false;
  const auto pass_on = [&] {
    begun = true;
    return held ? transfer.on_answer(*std::exchange(held, std::nullopt)) : absl::OkStatus();
  };
  const auto take = [&](const v1::TransferResponse& response) -> absl::Status {
    if (!response.has_input() && !response.has_output()) {
      if (held) RETURN_IF_ERROR(pass_on());
      held = response;
      return absl::OkStatus();
    }
    const v1::SharedBytes& lent = response.has_input() ? response.input() : response.output();
    if (lent.new_file()) RETURN_IF_ERROR(loans.Map());
    RETURN_IF_ERROR(pass_on());
    RETURN_IF_ERROR(response.has_input() ? loans.Fill(lent) : loans.Deliver(lent));
    if (!loans.recalled()) stream->Write(request);
    return absl::OkStatus();
  };
  absl::Status own;
  v1::TransferResponse response;
  while (own.ok() && stream->Read(&response)) own = take(response);

  if (!own.ok() && !begun) {
    // Unlike a cancellation, this returns only once the daemon has given back what the call held.
    stream->WritesDone();
    while (stream->Read(&response)) {
    }
    stream->Finish();
    return std::nullopt;
  }
  if (own.ok() && held) own = pass_on();
  if (!own.ok()) context.TryCancel();
  const grpc::Status status = stream->Finish();
  if (!begun && status.error_code() == grpc::UNIMPLEMENTED) return std::nullopt;
  return own.ok() ? stubs.main.Explain(status) : own;
}

}  // namespace devbroker::internal
