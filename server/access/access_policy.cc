#include "server/access/access_policy.h"

#include <grp.h>

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxNameBytes = 256;
// A group's entry lists all its members.
constexpr size_t kGroupEntryBytes = size_t{1} << 20;

template <typename Value>
Value HighestFor(const Person& person, const std::vector<std::pair<Party, Value>>& grants,
                 Value otherwise) {
  std::optional<Value> highest;
  for (const auto& [party, value] : grants) {
    if (party.Includes(person)) highest = std::max(value, highest.value_or(value));
  }
  return highest.value_or(otherwise);
}

Visitor WithRole(const Person& person, Role role, const AccessPolicy& policy) {
  Visitor visitor;
  visitor.name = person.name;
  visitor.admin = role == Role::kAdmin;
  visitor.role = role;
  visitor.credential = person.credential;
  visitor.max_priority = visitor.admin
                             ? std::numeric_limits<int32_t>::max()
                             : HighestFor(person, policy.priorities, policy.default_priority);
  visitor.sees_all = visitor.admin || (policy.public_leases && role == Role::kUser);
  return visitor;
}

}  // namespace

absl::StatusOr<Party> Party::Parse(const std::string& text) {
  absl::string_view name = text;
  if (!absl::ConsumePrefix(&name, "group:")) {
    RETURN_IF_ERROR(CheckOwnerName(text));
    return Party{.name = text};
  }
  if (gid_t number = 0; absl::SimpleAtoi(name, &number)) return Party{.group = number};
  struct group entry = {};
  struct group* found = nullptr;
  std::vector<char> space(kGroupEntryBytes);
  getgrnam_r(std::string(name).c_str(), &entry, space.data(), space.size(), &found);
  if (found != nullptr) return Party{.group = found->gr_gid};
  return Error(reason::kBadRequest, "this machine has no group ", Quote(name));
}

bool Party::Includes(const Person& person) const {
  return group ? std::ranges::count(person.groups, *group) > 0 : name == person.name;
}

Visitor AccessPolicy::VisitorFor(const Person& person) const {
  Role role = person.runs_daemon ? Role::kAdmin : HighestFor(person, roles, default_role);
  if (person.credential == Credential::kNone) role = std::min(role, Role::kUser);
  return WithRole(person, role, *this);
}

Visitor AccessPolicy::VisitorFor(const TokenRecord& token) const {
  Visitor visitor = WithRole({token.owner, Credential::kToken}, token.role, *this);
  visitor.token_id = token.id;
  visitor.only_lease = token.lease_id;
  visitor.sees_all = visitor.sees_all && token.lease_id.empty();
  return visitor;
}

absl::Status CheckOwnerName(const std::string& name) {
  if (!name.empty() && name.size() <= kMaxNameBytes && Printable(name) == name) {
    return absl::OkStatus();
  }
  return Error(reason::kBadRequest, Quote(name), " can't be a user's name, which has from 1 to ",
               kMaxNameBytes, " bytes and no control character");
}

const char* NameOf(Role role) {
  constexpr std::array kNames = {"none", "viewer", "user", "admin"};
  return kNames.at(static_cast<size_t>(role));
}

}  // namespace devbroker::server
