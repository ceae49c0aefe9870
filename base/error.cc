#include "base/error.h"

#include "absl/strings/cord.h"
#include "absl/strings/strip.h"

namespace devbroker {
namespace {

constexpr absl::string_view kReasonUrl = "devbroker/reason";
constexpr absl::string_view kDetailUrlPrefix = "devbroker/detail/";

}  // namespace

absl::Status MakeError(const Reason& reason, absl::string_view message,
                       const std::map<std::string, std::string>& details) {
  absl::Status status(reason.code, message);
  for (const auto& [key, value] : details) status = WithDetail(std::move(status), key, value);
  status.SetPayload(kReasonUrl, absl::Cord(reason.name));
  return status;
}

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonUrl).value_or(absl::Cord()));
}

absl::Status WithDetail(absl::Status status, absl::string_view key, const absl::AlphaNum& value) {
  status.SetPayload(absl::StrCat(kDetailUrlPrefix, key), absl::Cord(value.Piece()));
  return status;
}

std::map<std::string, std::string> DetailsOf(const absl::Status& status) {
  std::map<std::string, std::string> details;
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& value) {
    if (absl::ConsumePrefix(&url, kDetailUrlPrefix)) details[std::string(url)] = std::string(value);
  });
  return details;
}

}  // namespace devbroker
