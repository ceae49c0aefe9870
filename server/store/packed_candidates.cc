#include "server/store/packed_candidates.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace devbroker::server {
namespace {

template <typename Number>
bool Take(absl::string_view& rest, Number& number) {
  const size_t colon = rest.find(':');
  if (colon == absl::string_view::npos || !absl::SimpleAtoi(rest.substr(0, colon), &number)) {
    return false;
  }
  rest.remove_prefix(colon + 1);
  return true;
}

bool Take(absl::string_view& rest, std::string& text) {
  size_t size = 0;
  if (!Take(rest, size) || size > rest.size()) return false;
  text.assign(rest.data(), size);
  rest.remove_prefix(size);
  return true;
}

}  // namespace

std::string PackCandidates(const std::vector<Candidate>& candidates) {
  std::string packed;
  for (const auto& [device, score, reason, terms] : candidates) {
    absl::StrAppend(&packed, device.size(), ":", device, score, ":", reason.size(), ":", reason,
                    terms.size(), ":");
    for (const auto& [name, points] : terms) {
      absl::StrAppend(&packed, name.size(), ":", name, points, ":");
    }
  }
  return packed;
}

std::optional<std::vector<Candidate>> UnpackCandidates(absl::string_view packed) {
  std::vector<Candidate> candidates;
  while (!packed.empty()) {
    auto& [device, score, reason, terms] = candidates.emplace_back();
    size_t count = 0;
    if (!Take(packed, device) || !Take(packed, score) || !Take(packed, reason) ||
        !Take(packed, count)) {
      return std::nullopt;
    }
    while (terms.size() < count) {
      auto& [name, points] = terms.emplace_back();
      if (!Take(packed, name) || !Take(packed, points)) return std::nullopt;
    }
  }
  return candidates;
}

}  // namespace devbroker::server
