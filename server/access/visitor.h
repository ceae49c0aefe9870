#ifndef DEVBROKER_SERVER_ACCESS_VISITOR_H_
#define DEVBROKER_SERVER_ACCESS_VISITOR_H_

#include <cstdint>
#include <optional>
#include <string>

#include "server/leases/lease.h"
#include "server/store/access_records.h"

namespace devbroker::server {

// A caller, with how it is known and what it may do.
struct Visitor : Caller {
  // Whose leases, requests, processes, usage and decisions it may read. Nothing, for everyone's.
  std::optional<std::string> visible_owner() const {
    return sees_all ? std::nullopt : std::optional(name);
  }
  // Whose limits its calls count against. Containers on one owner's leases each have their own.
  std::string account() const { return only_lease.empty() ? "user " + name : only_lease; }

  Role role = Role::kNone;
  Credential credential = Credential::kLocal;
  std::string token_id;
  int32_t max_priority = 0;
  bool sees_all = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_VISITOR_H_
