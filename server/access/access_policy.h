// Who has which role, as the configuration says. It can change while the daemon runs.

#ifndef DEVBROKER_SERVER_ACCESS_ACCESS_POLICY_H_
#define DEVBROKER_SERVER_ACCESS_ACCESS_POLICY_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/visitor.h"

namespace devbroker::server {

// Someone whom the kernel or a certificate has named.
struct Person {
  std::string name;
  Credential credential = Credential::kLocal;
  // These two are the kernel's word, and so only a local caller has them.
  std::vector<gid_t> groups;
  bool runs_daemon = false;  // Root, or the daemon's own user.
};

// A name, or a group of this machine.
struct Party {
  // Reads "NAME" or "group:NAME". A group can also be given by its number.
  static absl::StatusOr<Party> Parse(const std::string& text);

  bool Includes(const Person& person) const;

  std::string name;
  std::optional<gid_t> group;
};

// Of several roles or priorities that apply to someone, the highest counts.
struct AccessPolicy {
  Visitor VisitorFor(const Person& person) const;
  // A token has the role that it was made with.
  Visitor VisitorFor(const TokenRecord& token) const;

  std::vector<std::pair<Party, Role>> roles;
  Role default_role = Role::kUser;  // For those whom `roles` leaves out.
  std::vector<std::pair<Party, int32_t>> priorities;
  int32_t default_priority = 0;  // For those whom `priorities` leaves out.
  bool public_leases = false;
};

// BAD_REQUEST unless `name` can be an owner's.
absl::Status CheckOwnerName(const std::string& name);

// "viewer", "user" or "admin".
const char* NameOf(Role role);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_ACCESS_POLICY_H_
