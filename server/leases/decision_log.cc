#include "server/leases/decision_log.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

const char* NameOf(Purpose purpose) {
  switch (purpose) {
    case Purpose::kSelect:
      return "select";
    case Purpose::kLease:
      return "lease";
    case Purpose::kJob:
      return "job";
  }
  return "unknown";
}

void AppendCandidate(std::string* out, const Candidate& candidate) {
  if (candidate.score < 0) {
    absl::StrAppend(out, candidate.device, " rejected (", candidate.reason, ")");
  } else {
    absl::StrAppend(out, candidate.device, " scored ", candidate.score);
  }
}

}  // namespace

void DecisionLog::Stamp(const std::string& owner, Purpose purpose, Decision& decision) {
  decision.id = ++last_id_;
  decision.time = clock_.WallNow();
  decision.owner = owner;
  decision.purpose = purpose;
  spdlog::info("decision {}: {} for {} ({}): {}; candidates: {}", decision.id, NameOf(purpose),
               owner, decision.request,
               decision.selected.empty() ? "refused" : absl::StrCat("selected ", decision.selected),
               absl::StrJoin(decision.candidates, ", ", AppendCandidate));
}

void DecisionLog::Record(const std::string& owner, Purpose purpose, Decision& decision) {
  Stamp(owner, purpose, decision);
  store_.Record(decision);
}

absl::Status DecisionLog::Refuse(const std::string& owner, Purpose purpose, Decision& decision,
                                 absl::Status refusal) {
  Record(owner, purpose, decision);
  return WithDetail(std::move(refusal), "decision_id", decision.id);
}

}  // namespace devbroker::server
