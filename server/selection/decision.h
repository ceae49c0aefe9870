#ifndef DEVBROKER_SERVER_SELECTION_DECISION_H_
#define DEVBROKER_SERVER_SELECTION_DECISION_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace devbroker::server {

inline constexpr int32_t kRejectedScore = -1;

struct ScoreTerm {
  std::string name;
  int32_t points = 0;
};

struct Candidate {
  std::string device;
  int32_t score = kRejectedScore;
  std::string reason;            // Why it was rejected.
  std::vector<ScoreTerm> terms;  // They add up to the score, unless it was rejected.
};

inline Candidate Rejected(std::string device, std::string reason) {
  return {.device = std::move(device), .reason = std::move(reason)};
}

// Numbered like devbroker.v1.Purpose, and stored by number.
enum class Purpose : uint8_t { kSelect = 1, kLease, kJob };

// The record of one selection.
struct Decision {
  uint64_t id = 0;
  absl::Time time;
  std::string owner;
  Purpose purpose = Purpose::kSelect;
  std::string request;
  std::string selected;  // Empty for a refusal.
  int32_t score = kRejectedScore;
  std::string explanation;  // Why it was refused, or what broke a tie.
  std::vector<Candidate> candidates;
  std::string lease_id;
  bool simulated = false;  // Not stored: a simulation has a database of its own.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_DECISION_H_
