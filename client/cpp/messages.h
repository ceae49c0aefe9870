// Conversions between the library's types and the API's messages.

#ifndef DEVBROKER_CLIENT_CPP_MESSAGES_H_
#define DEVBROKER_CLIENT_CPP_MESSAGES_H_

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/map.h>

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "devbroker/job.h"
#include "devbroker/lease.h"
#include "devbroker/target.h"
#include "devbroker/v1/job.pb.h"
#include "devbroker/v1/request.pb.h"

namespace devbroker::internal {

// The most items that the daemon puts in one page of a list.
inline constexpr size_t kLargestPage = 1000;

// BAD_REQUEST, naming `what`, unless `text` is UTF-8. Protobuf can't carry any other string.
absl::Status CheckUtf8(absl::string_view what, absl::string_view text);

// BAD_REQUEST for a part with more than one size.
absl::StatusOr<v1::Part> ToMessage(const Part& part);

// Saturates at about 292 years.
google::protobuf::Duration DurationMessage(absl::Duration duration);

absl::Status CopyLabels(const std::map<std::string, std::string>& labels,
                        google::protobuf::Map<std::string, std::string>& into);

// Whether `status` says that the lease has ended, or is unknown.
bool MeansLeaseIsGone(const absl::Status& status);

v1::Queue QueueOf(const Target::LeaseScope& lease);

// The queue of a target that has its defaults applied. BAD_REQUEST, naming `what`, for a device.
absl::StatusOr<v1::Queue> RequireQueue(const Target& resolved, absl::string_view what);

// The error for using a Context that owns nothing.
absl::Status NoContext();

// 128 random bits, in hexadecimal.
std::string NewRequestId();

// OK unless the job has failed or was cancelled.
absl::Status FailureOf(const v1::Job& job);

// An ended job's failure, or its result with no coordinates and no buffer yet.
absl::StatusOr<NonzeroResult> ResultOf(v1::Job job);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_MESSAGES_H_
