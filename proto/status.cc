#include "proto/status.h"

#include <string>

#include "base/error.h"
#include "devbroker/status/v1/status.pb.h"

namespace devbroker {
namespace {

constexpr const char* kErrorInfoUrl = "type.googleapis.com/google.rpc.ErrorInfo";

// The message travels twice in trailers, of which clients accept 8 KiB by default.
constexpr size_t kMaxMessageBytes = 1536;

std::string Shortened(absl::string_view message) {
  if (message.size() <= kMaxMessageBytes) return std::string(message);
  size_t end = kMaxMessageBytes;
  while (end > 0 && (message[end] & 0xc0) == 0x80) --end;  // Keeps UTF-8 whole.
  return absl::StrCat(message.substr(0, end), "...");
}

}  // namespace

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  status::v1::ErrorInfo info;
  info.set_reason(ReasonOf(status));
  info.set_domain("devbroker");
  for (const auto& [key, value] : DetailsOf(status)) (*info.mutable_metadata())[key] = value;

  status::v1::Status details;
  details.set_code(status.raw_code());
  details.set_message(Shortened(status.message()));
  google::protobuf::Any& any = *details.add_details();
  any.set_type_url(kErrorInfoUrl);
  any.set_value(info.SerializeAsString());
  return {static_cast<grpc::StatusCode>(status.code()), details.message(),
          details.SerializeAsString()};
}

absl::Status FromGrpcStatus(const grpc::Status& status) {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  status::v1::Status details;
  if (details.ParseFromString(status.error_details())) {
    for (const google::protobuf::Any& any : details.details()) {
      status::v1::ErrorInfo info;
      if (any.type_url() != kErrorInfoUrl || !info.ParseFromString(any.value())) continue;
      return MakeError({info.reason(), code}, status.error_message(),
                       {info.metadata().begin(), info.metadata().end()});
    }
  }
  return {code, status.error_message()};
}

}  // namespace devbroker
