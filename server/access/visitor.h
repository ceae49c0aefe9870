#ifndef DEVBROKER_SERVER_ACCESS_VISITOR_H_
#define DEVBROKER_SERVER_ACCESS_VISITOR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/leases/lease.h"
#include "server/store/access_records.h"

namespace devbroker::server {

// What calls count against.
struct Account {
  std::string name;
  uint64_t scale = 1;  // Its limits are this many times one user's.
};

// A caller, with how it is known and what it may do.
struct Visitor : Caller {
  // Whose leases, requests, processes, usage and decisions it may read. Nothing, for everyone's.
  std::optional<std::string> visible_owner() const {
    return sees_all ? std::nullopt : std::optional(name);
  }
  // Containers on one owner's leases each have an account, so that none can starve the others, and
  // share a larger one, so that the owner gains little by making more.
  std::vector<Account> accounts() const {
    if (only_lease.empty()) return {{"user " + name}};
    return {{"lease " + only_lease}, {"the lease tokens of " + name, 4}};
  }

  Role role = Role::kNone;
  Credential credential = Credential::kLocal;
  std::string token_id;
  int32_t max_priority = 0;
  bool sees_all = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_VISITOR_H_
