#include "client/cli/conditions.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "devbroker/custom_selector.h"

namespace devbroker::cli {
namespace {

constexpr absl::string_view kComparisonCharacters = "<>=!~";
constexpr int32_t kMaxPoints = 1'000'000;
constexpr size_t kMaxTextBytes = 256;

enum class Field : uint8_t { kName, kVendor, kMemory, kFreeMemory, kFreeUnits, kNuma };

struct Property {
  absl::string_view word;
  Field field;
  // What a weight can count, if anything.
  v1::DeviceMeasure measure = v1::DEVICE_MEASURE_UNSPECIFIED;
};

constexpr std::array<Property, 6> kProperties = {{
    {"name", Field::kName},
    {"vendor", Field::kVendor},
    {"memory", Field::kMemory, v1::DEVICE_MEASURE_MEMORY_GIB},
    {"free_memory", Field::kFreeMemory, v1::DEVICE_MEASURE_FREE_MEMORY_GIB},
    {"free_units", Field::kFreeUnits, v1::DEVICE_MEASURE_FREE_UNIT},
    {"numa", Field::kNuma},
}};

std::vector<std::string> ComparisonsOf(Field field) {
  if (field == Field::kName || field == Field::kVendor) return {"~", "!~"};
  if (field == Field::kNuma) return {"=", "!="};
  return {">=", ">", "<=", "<"};
}

// Reads the parts of one flag's value, each of which is a view into it.
class Reader {
 public:
  explicit Reader(absl::string_view whole) : whole_(whole) {}

  absl::StatusOr<v1::DeviceCondition> Condition(absl::string_view text) const {
    const size_t start = std::min(text.find_first_of(kComparisonCharacters), text.size());
    const size_t end = std::min(text.find_first_not_of(kComparisonCharacters, start), text.size());
    ASSIGN_OR_RETURN(const Property property, PropertyNamed(text.substr(0, start)));
    const absl::string_view comparison = text.substr(start, end - start);
    RETURN_IF_ERROR(CheckComparison(property, comparison));
    const absl::string_view value = absl::StripAsciiWhitespace(text.substr(end));
    if (value.empty()) return Mistake(text.substr(end), "lacks a value");

    // Every test is "contains", "is" or "at least", and "above N" is "at least N + 1".
    const bool strict = comparison == ">" || comparison == "<=";
    ASSIGN_OR_RETURN(v1::DeviceCondition condition, Test(property.field, value, strict ? 1 : 0));
    return comparison[0] == '!' || comparison[0] == '<' ? Not(std::move(condition)) : condition;
  }

  absl::StatusOr<v1::DeviceWeight> Weight() const {
    const size_t colon = whole_.rfind(':');
    if (colon == absl::string_view::npos) {
      return Mistake(whole_.substr(whole_.size()), "lacks ':POINTS', as in numa=0:100");
    }
    const absl::string_view subject = whole_.substr(0, colon);
    const absl::string_view number = whole_.substr(colon + 1);
    int32_t points = 0;
    if (!absl::SimpleAtoi(number, &points) || points < -kMaxPoints || points > kMaxPoints) {
      return Mistake(number, "needs a whole number of points from ", -kMaxPoints, " to ",
                     kMaxPoints);
    }
    if (subject.find_first_of(kComparisonCharacters) == absl::string_view::npos) {
      ASSIGN_OR_RETURN(const Property property, PropertyNamed(subject));
      if (property.measure != v1::DEVICE_MEASURE_UNSPECIFIED) {
        return PointsPer(property.measure, points);
      }
    }
    ASSIGN_OR_RETURN(v1::DeviceCondition condition, Condition(subject));
    return PointsIf(std::move(condition), points);
  }

 private:
  template <typename... Pieces>
  absl::Status Mistake(absl::string_view part, const Pieces&... pieces) const {
    return Error(reason::kBadSelector, Marked(whole_, part), " ", pieces...);
  }

  absl::StatusOr<Property> PropertyNamed(absl::string_view text) const {
    const absl::string_view word = absl::StripAsciiWhitespace(text);
    std::vector<std::string> words;
    for (const Property& property : kProperties) {
      if (absl::EqualsIgnoreCase(word, property.word)) return property;
      words.emplace_back(property.word);
    }
    return Mistake(word, "needs one of the properties ", absl::StrJoin(words, ", "),
                   Suggestion(word, words));
  }

  absl::Status CheckComparison(const Property& property, absl::string_view comparison) const {
    const std::vector<std::string> known = ComparisonsOf(property.field);
    if (std::ranges::find(known, std::string(comparison)) != known.end()) return absl::OkStatus();
    if (property.field == Field::kNuma && comparison == "==") return absl::OkStatus();
    return Mistake(comparison, "needs a comparison that ", property.word,
                   " takes: ", absl::StrJoin(known, " "), Suggestion(comparison, known));
  }

  absl::StatusOr<v1::DeviceCondition> Test(Field field, absl::string_view value,
                                           uint32_t extra) const {
    if (field == Field::kName || field == Field::kVendor) {
      if (value.size() > kMaxTextBytes) {
        return Mistake(value, "has more than ", kMaxTextBytes, " bytes of text");
      }
      const std::string text(value);
      return field == Field::kName ? NameContains(text) : VendorContains(text);
    }
    if (field == Field::kMemory || field == Field::kFreeMemory) {
      const absl::StatusOr<uint64_t> bytes = ParseBytes(value);
      if (!bytes.ok()) return Mistake(value, "needs a size under 8 EiB, such as 512MiB or 40GiB");
      return field == Field::kMemory ? MinMemory(*bytes + extra) : MinFreeMemory(*bytes + extra);
    }
    int32_t number = 0;
    if (!absl::SimpleAtoi(value, &number) || number < 0) {
      return Mistake(value, "needs a whole number from 0 to ", INT32_MAX);
    }
    const auto count = static_cast<uint32_t>(number);
    return field == Field::kNuma ? OnNumaNode(count) : MinFreeUnits(count + extra);
  }

  absl::string_view whole_;
};

}  // namespace

absl::StatusOr<v1::DeviceCondition> ParseCondition(const std::string& text) {
  return Reader(text).Condition(text);
}

absl::StatusOr<v1::DeviceWeight> ParseWeight(const std::string& text) {
  return Reader(text).Weight();
}

}  // namespace devbroker::cli
