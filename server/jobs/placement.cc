#include "server/jobs/placement.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::server {
namespace {

// A buffer on its way into a context.
struct Move {
  Buffer& buffer;
  Claim claim;
  std::shared_ptr<ContextProxy> proxy;
  CallPurpose purpose;
  Done placed;
  std::shared_ptr<Segment> data;
  std::optional<Budget::Charge> charge;

  // Gives back what the move has taken before anyone hears, so that their next call finds it free.
  void End(const absl::Status& status) {
    data = nullptr;
    charge.reset();
    placed(status);
  }
};

absl::Status Reserve(Move& move, bool leaves_source, const JobReport& job,
                     HostMemory& host_memory) {
  const Buffer& buffer = move.buffer;
  const uint64_t bytes = buffer.info().spec.bytes();
  if (!leaves_source && buffer.NeedsChargeFor(*move.claim.context)) {
    std::optional<Budget::Charge> charge = move.claim.budget->Take(bytes);
    if (!charge) {
      return move.claim.budget->Refusal(
          absl::StrCat("to be used in one more context, ", buffer.info().id), bytes,
          "delete a buffer or a context, or lease more memory");
    }
    move.charge.emplace(*std::move(charge));
  }
  if (move.data == nullptr) {
    ASSIGN_OR_RETURN(move.data, host_memory.Take(job.owner, bytes));
  }
  return absl::OkStatus();
}

void Write(const std::shared_ptr<Move>& move, Strand& strand) {
  const auto written = [move](const absl::Status& status) {
    if (status.ok()) {
      move->buffer.Arrive({move->claim.context, move->proxy, move->claim.options.member,
                           /*current=*/true, std::move(move->charge)});
    }
    move->End(status);
  };
  move->proxy->WriteBuffer(move->claim.For(move->purpose), move->buffer.handle(), *move->data,
                           move->buffer.info().spec.bytes(), strand.Wrap(written));
}

}  // namespace

absl::Status LostError(const Buffer& buffer, const Device& device) {
  return Error(reason::kBufferLost, buffer.info().id, " was lost when the driver of ", device.id,
               " ended; delete it, and upload or compute it again");
}

void Place(Buffer& buffer, const Claim& claim, const std::shared_ptr<ContextProxy>& proxy,
           const JobReport& job, const Surroundings& surroundings, Done placed) {
  buffer.FreeSpareAllocations();
  const Buffer::Allocation* source = buffer.Source();
  // Memory in a deleted context is given up first, so that the move needs no room for both.
  const bool leaves_source = source != nullptr && source->context->deleted();
  if (source == nullptr && buffer.host() == nullptr) {
    return placed(LostError(buffer, claim.context->device()));
  }
  const CallPurpose purpose{
      job.id, buffer.info().id,
      source != nullptr ? CallPurpose::Kind::kCopy : CallPurpose::Kind::kTransfer};
  const auto move =
      std::make_shared<Move>(Move{buffer, claim, proxy, purpose, std::move(placed), buffer.host()});
  if (const absl::Status reserved = Reserve(*move, leaves_source, job, surroundings.host_memory);
      !reserved.ok()) {
    return move->End(reserved);
  }
  Strand& strand = surroundings.strand;
  if (source == nullptr) return Write(move, strand);
  source->proxy->ReadBuffer(
      claim.Elsewhere(source->context, source->member).For(purpose), buffer.handle(), 0,
      *move->data, buffer.info().spec.bytes(),
      strand.Wrap([move, source, leaves_source, &strand](const absl::Status& status) {
        if (!status.ok()) return move->End(status);
        if (leaves_source) move->buffer.Evacuate(*source, move->data);
        Write(move, strand);
      }));
}

}  // namespace devbroker::server
