// Who may make which call. A call with no rule is allowed to nobody.

#ifndef DEVBROKER_SERVER_ACCESS_RULES_H_
#define DEVBROKER_SERVER_ACCESS_RULES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/access/visitor.h"

namespace devbroker::server {

// What a call can cost the daemon.
enum class Weight : uint8_t {
  kRenewal,  // It has limits of its own, so that a holder's other calls can't keep it out.
  kSmall,
  kListing,  // Its answer can have megabytes.
  kTensor,   // So can its messages, and the time to copy them is not held against the caller.
};

struct Rule {
  absl::string_view method;
  Role least_role = Role::kAdmin;
  Weight weight = Weight::kSmall;
  bool for_lease_tokens = false;
};

// The rule that lets the visitor call `method`, such as "RenewLease"; else NOT_ALLOWED. Whose lease
// the call names is for its handler to check.
absl::StatusOr<Rule> Authorize(const Visitor& visitor, absl::string_view method);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_RULES_H_
