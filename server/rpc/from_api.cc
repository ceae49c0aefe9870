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
constexpr size_t kMaxRequestIdBytes = 256;
constexpr size_t kMaxLabels = 64;
constexpr size_t kMaxLabelBytes = 512;

absl::Status CheckLimit(absl::string_view what, size_t amount, size_t limit) {
  if (amount <= limit) return absl::OkStatus();
  return Error(reason::kBadRequest, what, " is ", amount, "; the limit is ", limit);
}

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

}  // namespace

absl::Status NotSupported(absl::string_view what) {
  return Error(reason::kNotSupported, "this version of devbrokerd does not support ", what);
}

absl::Status CheckRequestId(const std::string& request_id) {
  return CheckLimit("the length of the request id", request_id.size(), kMaxRequestIdBytes);
}

absl::StatusOr<Part> FromApi(const v1::Part& part) {
  RETURN_IF_ERROR(RefusePlanned({
      {"affinity", part.has_affinity()},
      {"required_aspects", !part.required_aspects().empty()},
      {"denied_aspects", !part.denied_aspects().empty()},
      {"custom_selector", part.has_custom_selector()},
      {"placement",
       part.placement() != v1::PLACEMENT_UNSPECIFIED && part.placement() != v1::PLACEMENT_PACK},
      {"minimum_isolation", part.has_minimum_isolation()},
      {"near_part", part.has_near_part()},
      {"distinct_device", part.distinct_device()},
  }));
  Part out{.fallback = part.fallback()};
  ASSIGN_OR_RETURN(out.selector, ParseSelector(part.device()));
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
  }
  if (part.has_memory_bytes()) {
    if (part.memory_bytes() == 0) return Error(reason::kBadRequest, "a memory budget can't be 0");
    out.memory = part.memory_bytes();
  }
  return out;
}

absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Caller& caller) {
  RETURN_IF_ERROR(RefusePlanned({
      {"use", request.use() != v1::LEASE_USE_UNSPECIFIED && request.use() != v1::LEASE_USE_JOBS},
      {"wait", request.wait().seconds() != 0 || request.wait().nanos() != 0},
      {"priority", request.priority() != 0},
      {"preemptible", request.preemptible()},
      {"no_ttl", request.no_ttl()},
  }));
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  RETURN_IF_ERROR(CheckLimit("the number of parts", request.parts().size(), kMaxParts));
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
  for (const v1::Part& part : request.parts()) {
    ASSIGN_OR_RETURN(out.parts.emplace_back(), FromApi(part));
  }
  if (out.parts.empty()) out.parts.emplace_back();
  return out;
}

}  // namespace devbroker::server
