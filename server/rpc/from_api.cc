#include "server/rpc/from_api.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr absl::Duration kDefaultTtl = absl::Seconds(30);
constexpr absl::Duration kMinTtl = absl::Seconds(1);
constexpr int kMaxTtlDays = 365;
constexpr size_t kMaxParts = 256;
constexpr size_t kMaxExactUnits = 4096;
constexpr size_t kMaxAspects = 64;
constexpr size_t kMaxConditions = 64;
constexpr size_t kMaxConditionBytes = 256;
constexpr size_t kMaxRequestIdBytes = 256;
constexpr size_t kMaxLabels = 64;
constexpr size_t kMaxLabelBytes = 512;

// Each entry is a planned field's name, and whether it is set.
absl::Status RefusePlanned(std::initializer_list<std::pair<const char*, bool>> fields) {
  for (const auto& [name, set] : fields) {
    if (set) return NotSupported(absl::StrCat("the field ", name));
  }
  return absl::OkStatus();
}

absl::StatusOr<hal::UnitSet> UnitsOf(const v1::UnitList& list) {
  RETURN_IF_ERROR(CheckLimit("the number of exact units", list.units().size(), kMaxExactUnits));
  hal::UnitSet units(list.units().begin(), list.units().end());
  std::ranges::sort(units);
  if (units.empty() || std::ranges::adjacent_find(units) != units.end()) {
    return Error(reason::kBadRequest, "exact units must be at least one, and each named once");
  }
  return units;
}

absl::Status Unknown(absl::string_view what, int number) {
  return Error(reason::kBadRequest, number, " is not ", what, " that this devbrokerd knows");
}

absl::Status ReadSize(const v1::Part& part, Part& out) {
  if (part.has_units()) {
    if (part.units() == 0) return Error(reason::kBadRequest, "a part needs at least 1 unit");
    out.size = UnitCount{part.units()};
  } else if (part.has_share()) {
    const Share share{part.share().numerator(), part.share().denominator()};
    if (share.numerator == 0 || share.numerator > share.denominator) {
      return Error(reason::kBadRequest, "the share ", share.numerator, "/", share.denominator,
                   " is not above 0 and at most 1");
    }
    out.size = share;
  } else if (part.has_exact_units()) {
    ASSIGN_OR_RETURN(out.size, UnitsOf(part.exact_units()));
  } else if (part.has_affinity()) {
    ASSIGN_OR_RETURN(out.size, FromApi(part.affinity()));
  }
  if (part.has_memory_bytes()) {
    if (part.memory_bytes() == 0) return Error(reason::kBadRequest, "a memory budget can't be 0");
    out.memory = part.memory_bytes();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> AspectsOf(
    const google::protobuf::RepeatedPtrField<std::string>& names) {
  RETURN_IF_ERROR(CheckLimit("the number of aspects in a list", names.size(), kMaxAspects));
  return ParseAspects(std::vector<std::string>(names.begin(), names.end()));
}

absl::StatusOr<DeviceCondition> ConditionOf(const v1::DeviceCondition& condition) {
  using Test = DeviceCondition::Test;
  const auto of_number = [&](Test test, uint64_t number) {
    return DeviceCondition{.test = test, .number = number, .negate = condition.negate()};
  };
  const auto of_text = [&](Test test, const std::string& text) -> absl::StatusOr<DeviceCondition> {
    if (text.empty()) return Error(reason::kBadRequest, "a condition's text can't be empty");
    RETURN_IF_ERROR(
        CheckLimit("the length of a condition's text", text.size(), kMaxConditionBytes));
    return DeviceCondition{.test = test, .text = text, .negate = condition.negate()};
  };
  switch (condition.test_case()) {
    case v1::DeviceCondition::kNameContains:
      return of_text(Test::kNameContains, condition.name_contains());
    case v1::DeviceCondition::kVendorContains:
      return of_text(Test::kVendorContains, condition.vendor_contains());
    case v1::DeviceCondition::kMinMemoryBytes:
      return of_number(Test::kMinMemory, condition.min_memory_bytes());
    case v1::DeviceCondition::kMinFreeMemoryBytes:
      return of_number(Test::kMinFreeMemory, condition.min_free_memory_bytes());
    case v1::DeviceCondition::kMinFreeUnits:
      return of_number(Test::kMinFreeUnits, condition.min_free_units());
    case v1::DeviceCondition::kNumaNode:
      return of_number(Test::kNumaNode, condition.numa_node());
    case v1::DeviceCondition::TEST_NOT_SET:
      break;
  }
  return Error(reason::kBadRequest, "a condition needs a test, such as name_contains");
}

absl::StatusOr<DeviceWeight> WeightOf(const v1::DeviceWeight& weight) {
  constexpr int32_t kMax = CustomSelector::kMaxPoints;
  if (weight.points() < -kMax || weight.points() > kMax) {
    return Error(reason::kBadRequest, "a weight has ", weight.points(),
                 " points; it must have from ", -kMax, " to ", kMax);
  }
  if (!v1::DeviceMeasure_IsValid(weight.per())) return Unknown("a measure", weight.per());
  DeviceWeight out{.points = weight.points(), .per = static_cast<DeviceMeasure>(weight.per())};
  if (weight.has_condition()) {
    ASSIGN_OR_RETURN(out.condition, ConditionOf(weight.condition()));
  }
  return out;
}

absl::StatusOr<CustomSelector> CustomOf(const v1::CustomSelector& custom) {
  RETURN_IF_ERROR(CheckLimit("the number of conditions", custom.conditions_size(), kMaxConditions));
  RETURN_IF_ERROR(
      CheckLimit("the number of weights", custom.weights_size(), CustomSelector::kMaxWeights));
  CustomSelector out;
  for (const v1::DeviceCondition& condition : custom.conditions()) {
    ASSIGN_OR_RETURN(out.conditions.emplace_back(), ConditionOf(condition));
  }
  for (const v1::DeviceWeight& weight : custom.weights()) {
    ASSIGN_OR_RETURN(out.weights.emplace_back(), WeightOf(weight));
  }
  return out;
}

}  // namespace

absl::Status CheckLimit(absl::string_view what, size_t amount, size_t limit) {
  if (amount <= limit) return absl::OkStatus();
  return Error(reason::kBadRequest, what, " is ", amount, "; the limit is ", limit);
}

absl::Status NotSupported(absl::string_view what) {
  return Error(reason::kNotSupported, "this version of devbrokerd does not support ", what);
}

absl::Status CheckRequestId(const std::string& request_id) {
  return CheckLimit("the length of the request id", request_id.size(), kMaxRequestIdBytes);
}

absl::StatusOr<ByAffinity> FromApi(v1::AffinityDomain domain) {
  if (domain == v1::AFFINITY_DOMAIN_UNSPECIFIED) {
    return Error(reason::kBadRequest, "the affinity domain is unspecified; name one, such as NUMA");
  }
  if (!v1::AffinityDomain_IsValid(domain)) return Unknown("an affinity domain", domain);
  if (domain == v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE) return ByAffinity{};
  return ByAffinity{static_cast<hal::AffinityDomain>(domain)};
}

absl::StatusOr<Part> FromApi(const v1::Part& part, const Inventory& inventory) {
  RETURN_IF_ERROR(RefusePlanned({
      {"minimum_isolation", part.has_minimum_isolation()},
      {"near_part", part.has_near_part()},
      {"distinct_device", part.distinct_device()},
  }));
  if (!v1::Placement_IsValid(part.placement())) return Unknown("a placement", part.placement());
  Part out{.fallback = part.fallback()};
  if (part.placement() == v1::PLACEMENT_SPREAD) out.placement = PlacementPolicy::kSpread;
  ASSIGN_OR_RETURN(out.selector, ParseSelector(part.device(), inventory));
  ASSIGN_OR_RETURN(out.aspects.required, AspectsOf(part.required_aspects()));
  ASSIGN_OR_RETURN(out.aspects.denied, AspectsOf(part.denied_aspects()));
  if (part.device().empty() && !out.aspects.required.empty()) out.selector = AspectSelector{};
  ASSIGN_OR_RETURN(out.custom, CustomOf(part.custom_selector()));
  RETURN_IF_ERROR(ReadSize(part, out));
  return out;
}

absl::StatusOr<std::vector<Part>> FromApi(const google::protobuf::RepeatedPtrField<v1::Part>& parts,
                                          const Inventory& inventory) {
  RETURN_IF_ERROR(CheckLimit("the number of parts", parts.size(), kMaxParts));
  std::vector<Part> out;
  for (const v1::Part& part : parts) {
    ASSIGN_OR_RETURN(out.emplace_back(), FromApi(part, inventory));
  }
  if (out.empty()) out.emplace_back();
  return out;
}

absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Caller& caller,
                                     const Inventory& inventory) {
  RETURN_IF_ERROR(RefusePlanned({
      {"use", request.use() != v1::LEASE_USE_UNSPECIFIED && request.use() != v1::LEASE_USE_JOBS},
      {"wait", request.wait().seconds() != 0 || request.wait().nanos() != 0},
      {"priority", request.priority() != 0},
      {"preemptible", request.preemptible()},
      {"no_ttl", request.no_ttl()},
  }));
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  RETURN_IF_ERROR(CheckLimit("the number of labels", request.labels().size(), kMaxLabels));

  LeaseRequest out{.owner = caller.name, .ttl = kDefaultTtl, .request_id = request.request_id()};
  if (request.has_ttl()) {
    out.ttl = absl::Seconds(request.ttl().seconds()) + absl::Nanoseconds(request.ttl().nanos());
  }
  if (out.ttl < kMinTtl || out.ttl > absl::Hours(24) * kMaxTtlDays) {
    return Error(reason::kBadRequest, "the TTL is ", absl::FormatDuration(out.ttl),
                 "; it must be from 1 second to ", kMaxTtlDays, " days");
  }
  for (const auto& [key, value] : request.labels()) {
    if (key.empty()) return Error(reason::kBadRequest, "a label needs a key");
    RETURN_IF_ERROR(CheckLimit(absl::StrCat("the length of the label ", Quote(key)),
                               key.size() + value.size(), kMaxLabelBytes));
    out.labels[key] = value;
  }
  ASSIGN_OR_RETURN(out.parts, FromApi(request.parts(), inventory));
  return out;
}

}  // namespace devbroker::server
