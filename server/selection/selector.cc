#include "server/selection/selector.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxSelectorBytes = 4096;
constexpr int32_t kTypeMatchPoints = 1000;

int32_t DefaultPoints(hal::DeviceType type) {
  switch (type) {
    case hal::DeviceType::kGpu:
      return 500;
    case hal::DeviceType::kCpu:
      return 300;
    case hal::DeviceType::kAccelerator:
      return 75;
  }
  return 0;
}

std::vector<ScoreTerm> PreferenceTerms(const Device& device) {
  std::vector<ScoreTerm> terms;
  if (device.info.has_kernels) terms.push_back({"kernels", 1000});
  if (device.backend == "level_zero") terms.push_back({"level_zero", 50});
  return terms;
}

int32_t Sum(const std::vector<ScoreTerm>& terms) {
  int32_t sum = 0;
  for (const ScoreTerm& term : terms) sum += term.points;
  return sum;
}

bool LooksLikeId(absl::string_view word) {
  return absl::StrContains(word, '-') &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") ==
             absl::string_view::npos;
}

}  // namespace

absl::StatusOr<Selector> ParseSelector(absl::string_view text) {
  if (text.size() > kMaxSelectorBytes) {
    return Error(reason::kBadSelector, "the selector has ", text.size(), " bytes; the limit is ",
                 kMaxSelectorBytes);
  }
  std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (word.empty() || word == "default") return DefaultSelector{};
  for (const hal::DeviceType type :
       {hal::DeviceType::kCpu, hal::DeviceType::kGpu, hal::DeviceType::kAccelerator}) {
    if (word == hal::NameOf(type)) return type;
  }
  if (LooksLikeId(word)) return IdSelector{std::move(word)};
  return Error(reason::kBadSelector, Quote(text),
               " is not a selector; use default, gpu, cpu, accelerator or a device id");
}

std::string Describe(const Selector& selector) {
  if (const auto* type = std::get_if<hal::DeviceType>(&selector)) {
    return std::string(hal::NameOf(*type));
  }
  if (const auto* named = std::get_if<IdSelector>(&selector)) return named->id;
  return "default";
}

int32_t PreferenceOf(const Device& device) { return Sum(PreferenceTerms(device)); }

Candidate Score(const Selector& selector, const Device& device) {
  const hal::DeviceType type = device.info.type;
  ScoreTerm own{std::string(hal::NameOf(type)), DefaultPoints(type)};
  if (const auto* wanted = std::get_if<hal::DeviceType>(&selector)) {
    if (type != *wanted) {
      return Rejected(device.id, absl::StrCat("its type is ", hal::NameOf(type), ", not ",
                                              hal::NameOf(*wanted)));
    }
    own = {"type match", kTypeMatchPoints};
  } else if (const auto* named = std::get_if<IdSelector>(&selector)) {
    if (device.id != named->id) return Rejected(device.id, "it is not the device that was named");
  }
  std::vector<ScoreTerm> terms = PreferenceTerms(device);
  terms.push_back(std::move(own));
  return {.device = device.id, .score = Sum(terms), .terms = std::move(terms)};
}

std::string NoDeviceSentence(const Selector& selector) {
  if (const auto* type = std::get_if<hal::DeviceType>(&selector)) {
    return absl::StrCat("No device of requested type 'info::device_type::", hal::NameOf(*type),
                        "' available.");
  }
  if (const auto* named = std::get_if<IdSelector>(&selector)) {
    return absl::StrCat("No device has the id ", Quote(named->id), ".");
  }
  return "No device of requested type available.";
}

}  // namespace devbroker::server
