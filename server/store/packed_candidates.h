// A decision's candidates as one value, which is far cheaper to store than a row for each.
//
// A number is its digits and a colon. A text is the number of its bytes, then the bytes. A
// candidate is its device, score, reason and number of terms, then each term's name and points:
//
//   6:cuda-0550:0:2:4:type500:8:back end50:

#ifndef DEVBROKER_SERVER_STORE_PACKED_CANDIDATES_H_
#define DEVBROKER_SERVER_STORE_PACKED_CANDIDATES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "server/selection/decision.h"

namespace devbroker::server {

std::string PackCandidates(const std::vector<Candidate>& candidates);
// Returns nothing if `packed` is not in that form.
std::optional<std::vector<Candidate>> UnpackCandidates(absl::string_view packed);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_PACKED_CANDIDATES_H_
