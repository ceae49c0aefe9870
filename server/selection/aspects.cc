#include "server/selection/aspects.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/text.h"
#include "server/inventory/words.h"

namespace devbroker::server {
namespace {

bool Has(const Device& device, const std::string& aspect) {
  return std::ranges::find(device.info.aspects, aspect) != device.info.aspects.end() ||
         aspect == hal::NameOf(device.info.type);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ParseAspects(std::span<const std::string> names) {
  std::vector<std::string> aspects;
  for (const std::string& name : names) {
    std::string aspect = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
    if (std::ranges::count(AspectNames(), aspect) == 0) {
      std::string hint = Suggestion(aspect, AspectNames());
      if (hint.empty()) hint = absl::StrCat("; use one of ", absl::StrJoin(AspectNames(), ", "));
      return Error(reason::kBadSelector, Quote(name), " is not an aspect", hint);
    }
    if (std::ranges::count(aspects, aspect) == 0) aspects.push_back(std::move(aspect));
  }
  return aspects;
}

std::optional<std::string> WhyRejected(const Aspects& aspects, const Device& device) {
  std::string why;
  const auto add = [&](absl::string_view fault, const std::string& aspect) {
    why = absl::StrCat(why, why.empty() ? "" : "; ", fault, aspect);
  };
  for (const std::string& aspect : aspects.required) {
    if (!Has(device, aspect)) add("it lacks the required aspect ", aspect);
  }
  for (const std::string& aspect : aspects.denied) {
    if (Has(device, aspect)) add("it has the denied aspect ", aspect);
  }
  if (why.empty()) return std::nullopt;
  return why;
}

}  // namespace devbroker::server
