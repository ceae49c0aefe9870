#ifndef DEVBROKER_SERVER_ACCESS_TOKENS_H_
#define DEVBROKER_SERVER_ACCESS_TOKENS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/callback.h"
#include "base/mutex.h"
#include "server/access/visitor.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// The bearer tokens that are valid. A secret has 256 random bits, so its plain SHA-256 is safe to
// keep, and the time that a lookup by hash takes tells nothing. Thread-safe.
class Tokens {
 public:
  struct Issued {
    TokenRecord token;
    std::string secret;
  };

  Tokens(Store& store, Lessor& lessor, Clock& clock, std::vector<TokenRecord> stored);

  // Replaces the one listener, which is told the id of each token that is revoked or expires.
  void OnWithdrawal(std::function<void(const std::string&)> listener);

  // Fails with UNAUTHENTICATED.
  absl::StatusOr<TokenRecord> Verify(absl::string_view secret);
  bool Has(const std::string& id);

  // Reads the owner, role, lease, description and expiry of `wanted`. Answers once it is on disk.
  void Issue(const Visitor& maker, TokenRecord wanted, Callback<Issued> issued);
  // Takes effect at once, and answers once it is on disk, with the ids that it has revoked.
  void Revoke(const Visitor& visitor, const std::string& id,
              Callback<std::vector<std::string>> revoked);
  // The visitor's own, or for an admin everyone's, in order of id.
  std::vector<TokenRecord> List(const Visitor& visitor, const std::string& after_id, size_t limit);

 private:
  struct Entry {
    TokenRecord token;
    Clock::Timer expiry;
  };

  // Fills in the defaults, and checks that the maker may have such a token.
  absl::Status Complete(const Visitor& maker, TokenRecord& wanted);
  bool HasLease(const TokenRecord& token);
  void DropThoseOfEndedLeases();
  void OnExpiry(const std::string& id);
  // Has the store delete them, and tells the listener. Call it with no lock held.
  void Withdraw(const std::vector<std::string>& ids, Done committed);

  // Holds it to its parent's life, and to the limits.
  absl::Status Admit(TokenRecord& token) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Add(TokenRecord token) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remove(const std::string& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WatchExpiry(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  Lessor& lessor_;
  Clock& clock_;

  Mutex mutex_;  // Taken before the lessor's.
  std::function<void(const std::string&)> listener_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Entry> by_id_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, const Entry*> by_hash_ ABSL_GUARDED_BY(mutex_);
  // By owner and lease.
  absl::flat_hash_map<std::pair<std::string, std::string>, size_t> counts_ ABSL_GUARDED_BY(mutex_);
  size_t next_tidying_ ABSL_GUARDED_BY(mutex_) = 0;  // At this many tokens.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_TOKENS_H_
