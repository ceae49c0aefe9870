// What is stored of tokens, and of what admins have done.

#ifndef DEVBROKER_SERVER_STORE_ACCESS_RECORDS_H_
#define DEVBROKER_SERVER_STORE_ACCESS_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace devbroker::server {

// These two are numbered like their namesakes in devbroker.v1, and stored by number.
enum class Role : uint8_t { kNone, kViewer, kUser, kAdmin };
enum class Credential : uint8_t { kLocal = 1, kCertificate, kToken, kNone };

struct TokenRecord {
  std::string id;
  std::string hash;  // The secret's SHA-256, in hex.
  std::string owner;
  Role role = Role::kUser;
  std::string lease_id;  // Empty unless it is good for that lease alone.
  std::string description;
  std::string creator;
  std::string parent_id;  // Of the token that it was made with, if any.
  absl::Time create_time;
  std::optional<absl::Time> expire_time;
};

struct AdminAction {
  uint64_t id = 0;  // The store gives it.
  absl::Time time;
  std::string admin;
  Credential credential = Credential::kLocal;
  std::string token_id;
  std::string action;
  std::string target;
  std::string detail;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_ACCESS_RECORDS_H_
