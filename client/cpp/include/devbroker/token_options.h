#ifndef DEVBROKER_TOKEN_OPTIONS_H_
#define DEVBROKER_TOKEN_OPTIONS_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "devbroker/v1/token.pb.h"

namespace devbroker {

struct TokenOptions {
  // For admins. By default it is the caller, or the lease's owner.
  std::string owner;
  v1::Role role = v1::ROLE_USER;
  // If set, the token is good for this lease alone, until that has ended.
  std::string lease_id;
  // Up to ten years. If absent, the token does not expire.
  std::optional<absl::Duration> ttl;
  std::string description;
};

}  // namespace devbroker

#endif  // DEVBROKER_TOKEN_OPTIONS_H_
