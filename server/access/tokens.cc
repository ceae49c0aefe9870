#include "server/access/tokens.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/escaping.h"
#include "base/deferred.h"
#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/access/access_policy.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxTokensPerOwner = 1024;
constexpr size_t kMaxTokensPerLease = 16;
constexpr size_t kMaxDescriptionBytes = 512;
constexpr absl::Duration kLongestLife = absl::Hours(24 * 3653);

template <size_t kSize>
absl::string_view TextOf(const std::array<unsigned char, kSize>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), kSize};
}

std::string HashOf(absl::string_view secret) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash;
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), hash.data());
  return absl::BytesToHexString(TextOf(hash));
}

// The prefix lets a scanner for leaked secrets know one.
absl::StatusOr<std::string> NewSecret() {
  std::array<unsigned char, 32> bits;
  if (RAND_bytes(bits.data(), bits.size()) != 1) {
    return absl::InternalError("the system has no randomness for a secret");
  }
  return "dbk_" + absl::WebSafeBase64Escape(TextOf(bits));
}

absl::Status Invalid() {
  return Error(reason::kUnauthenticated,
               "the token is not valid: it has expired or been revoked, its lease has ended, or it "
               "is another daemon's");
}

absl::Status CheckMayMake(const Visitor& maker, const TokenRecord& token) {
  if (maker.admin) return absl::OkStatus();
  if (token.owner != maker.name || token.role > maker.role) {
    return Error(reason::kNotAllowed,
                 "only an admin can make a token for another user or with the "
                 "role admin, and you are ",
                 Quote(maker.name));
  }
  // Otherwise whoever had a credential for a moment could keep its rights for good.
  if (maker.credential != Credential::kLocal) {
    return Error(reason::kNotAllowed,
                 "you can make tokens only for your leases; make others on the "
                 "daemon's machine, or ask an admin");
  }
  return absl::OkStatus();
}

}  // namespace

Tokens::Tokens(Store& store, Lessor& lessor, Clock& clock, std::vector<TokenRecord> stored)
    : store_(store), lessor_(lessor), clock_(clock) {
  const MutexLock lock(mutex_);
  for (TokenRecord& token : stored) Add(std::move(token));
}

void Tokens::OnWithdrawal(std::function<void(const std::string&)> listener) {
  const MutexLock lock(mutex_);
  listener_ = std::move(listener);
}

absl::StatusOr<TokenRecord> Tokens::Verify(absl::string_view secret) {
  const std::string hash = HashOf(secret);
  TokenRecord token;
  {
    const MutexLock lock(mutex_);
    const auto found = by_hash_.find(hash);
    if (found == by_hash_.end()) return Invalid();
    token = found->second->token;
  }
  if ((token.expire_time && *token.expire_time <= clock_.WallNow()) || !HasLease(token)) {
    return Invalid();
  }
  return token;
}

bool Tokens::Has(const std::string& id) {
  const MutexLock lock(mutex_);
  return by_id_.contains(id);
}

void Tokens::Issue(const Visitor& maker, TokenRecord wanted, Callback<Issued> issued) {
  const absl::StatusOr<std::string> secret = NewSecret();
  const absl::Status complete = secret.ok() ? Complete(maker, wanted) : secret.status();
  if (!complete.ok()) return issued(complete);
  wanted.hash = HashOf(*secret);
  DropThoseOfEndedLeases();

  Deferred after;
  const MutexLock lock(mutex_);
  if (const absl::Status admitted = Admit(wanted); !admitted.ok()) {
    return after.Call(std::move(issued), admitted);
  }
  // It is valid before it is stored, so that a revocation of its parent finds it. Nobody has its
  // secret until then.
  Add(wanted);
  store_.AddToken(wanted, [this, made = Issued{wanted, *secret},
                           issued = std::move(issued)](const absl::Status& status) {
    if (status.ok()) return issued(made);
    {
      const MutexLock lock(mutex_);
      Remove(made.token.id);
    }
    issued(status);
  });
}

absl::Status Tokens::Complete(const Visitor& maker, TokenRecord& wanted) {
  wanted.id = RandomId("token");
  wanted.creator = maker.name;
  wanted.parent_id = maker.token_id;
  wanted.create_time = clock_.WallNow();
  if (wanted.role == Role::kNone) wanted.role = Role::kUser;
  if (wanted.description.size() > kMaxDescriptionBytes) {
    return Error(reason::kBadRequest, "the description has ", wanted.description.size(),
                 " bytes; the limit is ", kMaxDescriptionBytes);
  }
  if (wanted.expire_time && (*wanted.expire_time <= wanted.create_time ||
                             *wanted.expire_time > wanted.create_time + kLongestLife)) {
    return Error(reason::kBadRequest, "a token must expire in the future, and within ten years");
  }
  if (wanted.lease_id.empty()) {
    if (wanted.owner.empty()) wanted.owner = maker.name;
    RETURN_IF_ERROR(CheckOwnerName(wanted.owner));
    return CheckMayMake(maker, wanted);
  }
  ASSIGN_OR_RETURN(const Lease lease, lessor_.GetActive(maker, wanted.lease_id));
  if (wanted.role != Role::kUser || (!wanted.owner.empty() && wanted.owner != lease.record.owner)) {
    return Error(reason::kBadRequest, "a lease's token has the lease's owner and the role user");
  }
  wanted.owner = lease.record.owner;
  return absl::OkStatus();
}

absl::Status Tokens::Admit(TokenRecord& token) {
  if (!token.parent_id.empty()) {
    const auto parent = by_id_.find(token.parent_id);
    if (parent == by_id_.end()) return Invalid();
    if (const std::optional<absl::Time> end = parent->second.token.expire_time) {
      token.expire_time = std::min(*end, token.expire_time.value_or(*end));
    }
  }
  const bool for_lease = !token.lease_id.empty();
  const size_t most = for_lease ? kMaxTokensPerLease : kMaxTokensPerOwner;
  const auto count = counts_.find({token.owner, token.lease_id});
  if (count == counts_.end() || count->second < most) return absl::OkStatus();
  return Error(reason::kLimitExceeded, for_lease ? "a lease" : "an owner", " can have at most ",
               most, " tokens; revoke one");
}

void Tokens::Revoke(const Visitor& visitor, const std::string& id,
                    Callback<std::vector<std::string>> revoked) {
  std::vector<std::string> ids;
  {
    const MutexLock lock(mutex_);
    const auto found = by_id_.find(id);
    if (found != by_id_.end() && (visitor.admin || found->second.token.owner == visitor.name)) {
      std::multimap<std::string, std::string> children;
      for (const auto& [child, entry] : by_id_) {
        if (!entry.token.parent_id.empty()) children.emplace(entry.token.parent_id, child);
      }
      ids.push_back(id);
      for (size_t i = 0; i < ids.size(); ++i) {
        while (auto child = children.extract(ids[i])) ids.push_back(child.mapped());
        Remove(ids[i]);
      }
    }
  }
  if (ids.empty()) {
    // The text is not repeated, since it may be a secret that was given in place of its id.
    return revoked(Error(reason::kTokenNotFound,
                         "you have no token with that id; `devbroker token list` shows them"));
  }
  Withdraw(ids, [ids, revoked = std::move(revoked)](const absl::Status& status) {
    status.ok() ? revoked(ids) : revoked(status);
  });
}

std::vector<TokenRecord> Tokens::List(const Visitor& visitor, const std::string& after_id,
                                      size_t limit) {
  std::vector<TokenRecord> listed;
  const MutexLock lock(mutex_);
  for (auto it = by_id_.upper_bound(after_id); it != by_id_.end() && listed.size() < limit; ++it) {
    const TokenRecord& token = it->second.token;
    if ((visitor.admin || token.owner == visitor.name) && HasLease(token)) listed.push_back(token);
  }
  return listed;
}

// An ending lease still counts, since its occupant must be able to come back after a restart.
bool Tokens::HasLease(const TokenRecord& token) {
  return token.lease_id.empty() || lessor_.HasUnits(token.lease_id);
}

void Tokens::DropThoseOfEndedLeases() {
  const MutexLock lock(mutex_);
  if (by_id_.size() < next_tidying_) return;
  std::vector<std::string> ids;
  for (const auto& [id, entry] : by_id_) {
    if (!HasLease(entry.token)) ids.push_back(id);
  }
  for (const std::string& id : ids) Remove(id);
  if (!ids.empty()) store_.DeleteTokens(std::move(ids));
  next_tidying_ = 2 * by_id_.size() + 256;
}

void Tokens::OnExpiry(const std::string& id) {
  {
    const MutexLock lock(mutex_);
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) return;
    // The wall clock may have been set back.
    if (*found->second.token.expire_time > clock_.WallNow()) return WatchExpiry(found->second);
    Remove(id);
  }
  Withdraw({id}, nullptr);
}

void Tokens::Withdraw(const std::vector<std::string>& ids, Done committed) {
  std::function<void(const std::string&)> listener;
  {
    const MutexLock lock(mutex_);
    listener = listener_;
  }
  if (listener) std::ranges::for_each(ids, listener);
  store_.DeleteTokens(ids, std::move(committed));
}

void Tokens::Add(TokenRecord token) {
  ++counts_[{token.owner, token.lease_id}];
  Entry& entry = by_id_[token.id];
  entry.token = std::move(token);
  by_hash_[entry.token.hash] = &entry;
  if (entry.token.expire_time) WatchExpiry(entry);
}

void Tokens::Remove(const std::string& id) {
  const auto removed = by_id_.extract(id);
  if (removed.empty()) return;
  const auto& [token, expiry] = removed.mapped();
  clock_.Cancel(expiry);
  by_hash_.erase(token.hash);
  if (--counts_[{token.owner, token.lease_id}] == 0) counts_.erase({token.owner, token.lease_id});
}

void Tokens::WatchExpiry(Entry& entry) {
  const absl::Duration left =
      std::clamp(*entry.token.expire_time - clock_.WallNow(), absl::ZeroDuration(), kLongestLife);
  entry.expiry =
      clock_.RunAt(After(clock_.Now(), left), [this, id = entry.token.id] { OnExpiry(id); });
}

}  // namespace devbroker::server
