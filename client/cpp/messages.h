// Conversions between the library's types and the API's messages.

#ifndef DEVBROKER_CLIENT_CPP_MESSAGES_H_
#define DEVBROKER_CLIENT_CPP_MESSAGES_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "devbroker/job.h"
#include "devbroker/lease.h"
#include "devbroker/v1/job.pb.h"
#include "devbroker/v1/request.pb.h"

namespace devbroker::internal {

// BAD_REQUEST, naming `what`, unless `text` is UTF-8. Protobuf can't carry any other string.
absl::Status CheckUtf8(absl::string_view what, absl::string_view text);

// BAD_REQUEST for a part with more than one size.
absl::StatusOr<v1::Part> ToMessage(const Part& part);

// 128 random bits, in hexadecimal.
std::string NewRequestId();

// An ended job's failure, or its result with no coordinates and no buffer yet.
absl::StatusOr<NonzeroResult> ResultOf(v1::Job job);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_MESSAGES_H_
