#include "client/cpp/messages.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::internal {
namespace {

absl::Status CheckTexts(const v1::DeviceCondition& condition) {
  RETURN_IF_ERROR(CheckUtf8("the name", condition.name_contains()));
  return CheckUtf8("the vendor", condition.vendor_contains());
}

absl::Status AddSelection(const Part& part, v1::Part& message) {
  for (const std::string& aspect : part.required_aspects) {
    RETURN_IF_ERROR(CheckUtf8("the aspect", aspect));
    message.add_required_aspects(aspect);
  }
  for (const std::string& aspect : part.denied_aspects) {
    RETURN_IF_ERROR(CheckUtf8("the aspect", aspect));
    message.add_denied_aspects(aspect);
  }
  for (const v1::DeviceCondition& condition : part.conditions) {
    RETURN_IF_ERROR(CheckTexts(condition));
    *message.mutable_custom_selector()->add_conditions() = condition;
  }
  for (const v1::DeviceWeight& weight : part.weights) {
    RETURN_IF_ERROR(CheckTexts(weight.condition()));
    *message.mutable_custom_selector()->add_weights() = weight;
  }
  message.set_placement(part.placement);
  if (part.minimum_compute_isolation != v1::ENFORCEMENT_UNSPECIFIED ||
      part.minimum_memory_isolation != v1::ENFORCEMENT_UNSPECIFIED) {
    message.mutable_minimum_isolation()->set_compute(part.minimum_compute_isolation);
    message.mutable_minimum_isolation()->set_memory(part.minimum_memory_isolation);
  }
  if (part.near_part) message.set_near_part(*part.near_part);
  message.set_distinct_device(part.distinct_device);
  message.set_allow_closed_device(part.allow_closed_device);
  message.set_for_kubernetes(part.for_kubernetes);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckUtf8(absl::string_view what, absl::string_view text) {
  // With the backslashes gone, only a byte that is not UTF-8 gives this escape.
  if (absl::StrContains(JsonString(absl::StrReplaceAll(text, {{"\\", " "}})), "\\ufffd")) {
    return Error(reason::kBadRequest, what, " ", Quote(text), " is not UTF-8");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Part> ToMessage(const Part& part) {
  RETURN_IF_ERROR(CheckUtf8("the device", part.device));
  const bool by_affinity = part.affinity != v1::AFFINITY_DOMAIN_UNSPECIFIED;
  const std::array sizes = {part.units.has_value(), part.share.has_value(),
                            !part.exact_units.empty(), by_affinity};
  if (std::ranges::count(sizes, true) > 1) {
    return Error(reason::kBadRequest,
                 "a part takes only one of units, share, exact_units and affinity");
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
  if (by_affinity) message.set_affinity(part.affinity);
  RETURN_IF_ERROR(AddSelection(part, message));
  return message;
}

google::protobuf::Duration DurationMessage(absl::Duration duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(
      absl::ToInt64Nanoseconds(duration));
}

absl::Status CopyLabels(const std::map<std::string, std::string>& labels,
                        google::protobuf::Map<std::string, std::string>& into) {
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(CheckUtf8("the label", absl::StrCat(key, "=", value)));
    into[key] = value;
  }
  return absl::OkStatus();
}

bool MeansLeaseIsGone(const absl::Status& status) {
  return HasReason(status, reason::kLeaseExpired) || HasReason(status, reason::kLeaseEnded) ||
         HasReason(status, reason::kLeaseNotFound);
}

v1::Queue QueueOf(const Target::LeaseScope& lease) {
  v1::Queue queue;
  queue.set_lease_id(lease.id);
  queue.set_partition(lease.partition.value_or(0));
  queue.set_context_id(lease.context_id);
  queue.set_sub_device_id(lease.sub_device_id);
  return queue;
}

absl::StatusOr<v1::Queue> RequireQueue(const Target& resolved, absl::string_view what) {
  if (const auto* lease = std::get_if<Target::LeaseScope>(&resolved.scope())) {
    return QueueOf(*lease);
  }
  return Error(reason::kBadRequest, what, " needs a lease; name one, or set DEVBROKER_LEASE");
}

absl::Status NoContext() {
  return Error(reason::kContextNotFound, "this Context is empty: it was closed or moved from");
}

std::string NewRequestId() {
  thread_local std::random_device random;
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random());
}

absl::Status FailureOf(const v1::Job& job) {
  if (const v1::Error& error = job.error(); error.code() != 0) {
    return MakeError({error.reason(), static_cast<absl::StatusCode>(error.code())}, error.message(),
                     {error.metadata().begin(), error.metadata().end()});
  }
  if (job.state() == v1::JOB_STATE_CANCELLED) {
    return Error(reason::kJobCancelled, "job ", job.id(), " was cancelled");
  }
  return absl::OkStatus();
}

absl::StatusOr<NonzeroResult> ResultOf(v1::Job job) {
  RETURN_IF_ERROR(FailureOf(job));
  if (!job.has_nonzero()) return absl::InternalError("the daemon ended the job with no result");
  return NonzeroResult{.job = std::move(job)};
}

}  // namespace devbroker::internal
