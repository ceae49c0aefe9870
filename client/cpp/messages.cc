#include "client/cpp/messages.h"

#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::internal {

absl::Status CheckUtf8(absl::string_view what, absl::string_view text) {
  // With the backslashes gone, only a byte that is not UTF-8 gives this escape.
  if (absl::StrContains(JsonString(absl::StrReplaceAll(text, {{"\\", " "}})), "\\ufffd")) {
    return Error(reason::kBadRequest, what, " ", Quote(text), " is not UTF-8");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Part> ToMessage(const Part& part) {
  RETURN_IF_ERROR(CheckUtf8("the device", part.device));
  const bool exact = !part.exact_units.empty();
  if ((part.units && part.share) || (exact && (part.units || part.share))) {
    return Error(reason::kBadRequest, "a part takes only one of units, share and exact_units");
  }
  v1::Part message;
  message.set_device(part.device);
  message.set_fallback(part.fallback);
  if (part.memory_bytes) message.set_memory_bytes(*part.memory_bytes);
  if (part.units) message.set_units(*part.units);
  if (part.share) {
    message.mutable_share()->set_numerator(part.share->numerator);
    message.mutable_share()->set_denominator(part.share->denominator);
  }
  for (const uint32_t unit : part.exact_units) message.mutable_exact_units()->add_units(unit);
  return message;
}

std::string NewRequestId() {
  thread_local std::random_device random;
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random());
}

absl::StatusOr<NonzeroResult> ResultOf(v1::Job job) {
  if (const v1::Error& error = job.error(); error.code() != 0) {
    return MakeError({error.reason(), static_cast<absl::StatusCode>(error.code())}, error.message(),
                     {error.metadata().begin(), error.metadata().end()});
  }
  if (job.state() == v1::JOB_STATE_CANCELLED) {
    return Error(reason::kJobCancelled, "job ", job.id(), " was cancelled");
  }
  if (!job.has_nonzero()) return absl::InternalError("the daemon ended the job with no result");
  return NonzeroResult{.job = std::move(job)};
}

}  // namespace devbroker::internal
