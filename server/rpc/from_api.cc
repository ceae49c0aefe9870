#include "server/rpc/from_api.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr absl::Duration kDefaultTtl = absl::Seconds(30);
constexpr absl::Duration kMinTtl = absl::Seconds(1);
constexpr int kMaxDays = 365;
constexpr size_t kMaxParts = 256;
constexpr size_t kMaxExactUnits = 4096;
constexpr size_t kMaxAspects = 64;
constexpr size_t kMaxConditions = 64;
constexpr size_t kMaxConditionBytes = 256;
constexpr size_t kMaxRequestIdBytes = 256;
constexpr size_t kMaxLabelBytes = 512;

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

absl::StatusOr<hal::Enforcement> AtLeast(v1::Enforcement enforcement) {
  if (!v1::Enforcement_IsValid(enforcement)) return Unknown("an enforcement", enforcement);
  return static_cast<hal::Enforcement>(std::max(enforcement, v1::ENFORCEMENT_ADVISORY));
}

absl::StatusOr<Part> PartOf(const v1::Part& part, const Inventory& inventory) {
  if (!v1::Placement_IsValid(part.placement())) return Unknown("a placement", part.placement());
  Part out{.fallback = part.fallback(),
           .allow_closed = part.allow_closed_device(),
           .for_kubernetes = part.for_kubernetes(),
           .distinct_device = part.distinct_device()};
  if (part.has_near_part()) out.near_part = part.near_part();
  if (part.placement() == v1::PLACEMENT_SPREAD) out.placement = PlacementPolicy::kSpread;
  ASSIGN_OR_RETURN(out.minimum_isolation.compute, AtLeast(part.minimum_isolation().compute()));
  ASSIGN_OR_RETURN(out.minimum_isolation.memory, AtLeast(part.minimum_isolation().memory()));
  ASSIGN_OR_RETURN(out.selector, ParseSelector(part.device(), inventory));
  ASSIGN_OR_RETURN(out.aspects.required, AspectsOf(part.required_aspects()));
  ASSIGN_OR_RETURN(out.aspects.denied, AspectsOf(part.denied_aspects()));
  if (part.device().empty() && !out.aspects.required.empty()) out.selector = AspectSelector{};
  ASSIGN_OR_RETURN(out.custom, CustomOf(part.custom_selector()));
  RETURN_IF_ERROR(ReadSize(part, out));
  return out;
}

absl::Status CheckAdmin(const Caller& caller, absl::string_view deed) {
  if (caller.admin) return absl::OkStatus();
  return Error(reason::kNotAllowed, "only admins can ", deed, ", and you are ", Quote(caller.name));
}

absl::StatusOr<std::optional<absl::Duration>> TtlOf(const v1::AcquireLeaseRequest& request,
                                                    const Caller& caller) {
  if (!request.no_ttl()) {
    if (!request.has_ttl()) return kDefaultTtl;
    ASSIGN_OR_RETURN(const absl::Duration ttl, FromApi(request.ttl(), "the TTL", kMinTtl));
    return ttl;
  }
  if (request.has_ttl()) return Error(reason::kBadRequest, "give a TTL or no_ttl, but not both");
  RETURN_IF_ERROR(CheckAdmin(caller, "take a lease with no TTL"));
  return std::optional<absl::Duration>();
}

absl::Status CheckLabel(const std::string& key, const std::string& value) {
  if (key.empty()) return Error(reason::kBadRequest, "a label needs a key");
  return CheckLimit(absl::StrCat("the length of the label ", Quote(key)), key.size() + value.size(),
                    kMaxLabelBytes);
}

absl::StatusOr<std::map<std::string, std::string>> LabelsOf(
    const google::protobuf::Map<std::string, std::string>& labels) {
  RETURN_IF_ERROR(CheckLimit("the number of labels", labels.size(), kMaxLabels));
  std::map<std::string, std::string> out;
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(CheckLabel(key, value));
    out[key] = value;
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

absl::Status NarrowToVisible(const Visitor& caller, std::optional<std::string>& owner) {
  if (caller.sees_all) return absl::OkStatus();
  if (owner.value_or(caller.name) != caller.name) {
    return Error(reason::kNotAllowed, "only admins can read another user's records, and you are ",
                 Quote(caller.name));
  }
  owner = caller.name;
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> FromApi(const google::protobuf::Duration& duration,
                                       absl::string_view what, absl::Duration least) {
  const absl::Duration out =
      absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos());
  if (out >= least && out <= absl::Hours(24) * kMaxDays) return out;
  return Error(reason::kBadRequest, what, " is ", absl::FormatDuration(out), "; it must be from ",
               Plural(absl::ToInt64Seconds(least), "second"), " to ", kMaxDays, " days");
}

absl::StatusOr<absl::Time> FromApi(const google::protobuf::Timestamp& time,
                                   absl::string_view what) {
  constexpr int64_t kFirstSecond = -62'135'596'800;
  constexpr int64_t kLastSecond = 253'402'300'799;
  if (time.seconds() < kFirstSecond || time.seconds() > kLastSecond || time.nanos() < 0 ||
      time.nanos() > 999'999'999) {
    return Error(reason::kBadRequest, what, " has ", time.seconds(), " seconds and ", time.nanos(),
                 " nanoseconds, which is not a timestamp of the years 1 to 9999");
  }
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

absl::StatusOr<ByAffinity> FromApi(v1::AffinityDomain domain) {
  if (domain == v1::AFFINITY_DOMAIN_UNSPECIFIED) {
    return Error(reason::kBadRequest, "the affinity domain is unspecified; name one, such as NUMA");
  }
  if (!v1::AffinityDomain_IsValid(domain)) return Unknown("an affinity domain", domain);
  if (domain == v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE) return ByAffinity{};
  return ByAffinity{static_cast<hal::AffinityDomain>(domain)};
}

absl::StatusOr<std::vector<Part>> FromApi(const google::protobuf::RepeatedPtrField<v1::Part>& parts,
                                          const Caller& caller, const Inventory& inventory) {
  RETURN_IF_ERROR(CheckLimit("the number of parts", parts.size(), kMaxParts));
  std::vector<Part> out;
  for (const v1::Part& part : parts) {
    if (part.allow_closed_device()) {
      RETURN_IF_ERROR(CheckAdmin(caller, "ask for a cordoned or quarantined device"));
    }
    if (part.for_kubernetes()) RETURN_IF_ERROR(CheckAdmin(caller, "ask for Kubernetes's devices"));
    if (part.has_near_part() && part.near_part() >= out.size()) {
      return Error(reason::kBadRequest, "part ", out.size(), " is to be near part ",
                   part.near_part(),
                   "; it can be near only an earlier part, and parts count from 0");
    }
    ASSIGN_OR_RETURN(out.emplace_back(), PartOf(part, inventory));
  }
  if (out.empty()) out.emplace_back();
  return out;
}

absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Visitor& caller,
                                     const Inventory& inventory) {
  if (!v1::LeaseUse_IsValid(request.use())) return Unknown("a use", request.use());
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  // The default is within everyone's reach.
  const int32_t priority =
      request.priority() == 0 ? std::min(0, caller.max_priority) : request.priority();
  if (priority > caller.max_priority) {
    return Error(reason::kNotAllowed, Quote(caller.name), " can ask for a priority of at most ",
                 caller.max_priority, "; an admin can raise that in the setting access.priorities");
  }
  LeaseRequest out{.owner = caller.name,
                   .request_id = request.request_id(),
                   .priority = priority,
                   .preemptible = request.preemptible()};
  if (request.use() == v1::LEASE_USE_PROGRAM) out.use = LeaseUse::kProgram;
  ASSIGN_OR_RETURN(out.ttl, TtlOf(request, caller));
  ASSIGN_OR_RETURN(out.wait, FromApi(request.wait(), "the wait"));
  ASSIGN_OR_RETURN(out.labels, LabelsOf(request.labels()));
  ASSIGN_OR_RETURN(out.parts, FromApi(request.parts(), caller, inventory));
  return out;
}

absl::StatusOr<LabelChange> FromApi(const v1::UpdateLeaseRequest& request) {
  LabelChange out;
  ASSIGN_OR_RETURN(out.set, LabelsOf(request.set_labels()));
  RETURN_IF_ERROR(
      CheckLimit("the number of labels to remove", request.remove_labels_size(), kMaxLabels));
  for (const std::string& key : request.remove_labels()) {
    RETURN_IF_ERROR(CheckLabel(key, ""));
    out.remove.push_back(key);
  }
  return out;
}

}  // namespace devbroker::server
