#include "server/rpc/gate.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_context.h>

#include <ctime>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/access/certificates.h"
#include "server/access/rules.h"
#include "server/metrics/meters.h"

namespace devbroker::server {
namespace {

constexpr const char* kAnonymous = "anonymous";
// gRPC keeps a request for as long as its call is open.
constexpr size_t kLargeRequestBytes = size_t{16} << 10;
constexpr size_t kCertificatesToRemember = 4096;

absl::Duration ThreadTime() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

// What the header holds is never repeated, since it may be a secret.
absl::StatusOr<std::optional<absl::string_view>> TokenOf(const CallContext& context) {
  const auto [first, end] = context.client_metadata().equal_range("authorization");
  if (first == end) return std::nullopt;
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header(first->second.data(), first->second.size());
  if (std::next(first) != end || !absl::StartsWithIgnoreCase(header, kScheme)) {
    return Error(reason::kUnauthenticated, "send one header `authorization: Bearer TOKEN`");
  }
  return absl::StripAsciiWhitespace(header.substr(kScheme.size()));
}

std::string PropertyOf(const CallContext& context, const char* name) {
  const std::shared_ptr<const grpc::AuthContext> facts = context.auth_context();
  const std::vector<grpc::string_ref> values = facts->FindPropertyValues(name);
  return values.empty() ? "" : std::string(values[0].data(), values[0].size());
}

}  // namespace

class Gate::Context final : public CallContext {
 public:
  Throttle::Pass pass;
  std::vector<Account> metered;
  std::pair<std::string, grpc_call*> token_use;  // In `calls_by_token_`, unless it is empty.
};

// gRPC drops its reference to a call only after it has released the context.
class Gate::Contexts final : public grpc::ContextAllocator {
 public:
  explicit Contexts(Gate& gate) : gate_(gate) {}

  CallContext* NewCallbackServerContext() override {
    ++gate_.open_calls_;
    return new Context;
  }
  void Release(CallContext* released) override {
    // gRPC also brings here the contexts of methods that the daemon does not have.
    const auto* const context = dynamic_cast<Context*>(released);
    if (context != nullptr && context->token_use.second != nullptr) {
      const MutexLock lock(gate_.mutex_);
      gate_.calls_by_token_.erase(context->token_use);
    }
    delete released;
    --gate_.open_calls_;
  }

  grpc::GenericCallbackServerContext* NewGenericCallbackServerContext() override {
    ++gate_.open_calls_;
    return new grpc::GenericCallbackServerContext;
  }
  void Release(grpc::GenericCallbackServerContext* context) override {
    Release(static_cast<CallContext*>(context));
  }

 private:
  Gate& gate_;
};

Gate::Meter::Meter(Gate& gate, const CallContext& context)
    : Meter(gate, static_cast<const Context&>(context).metered) {}

Gate::Meter::Meter(Gate& gate, std::vector<Account> accounts, absl::Duration free)
    : throttle_(gate.throttle_), accounts_(std::move(accounts)), free_(free) {
  if (!accounts_.empty()) start_ = ThreadTime();
}

Gate::Meter::~Meter() {
  for (const Account& account : accounts_) throttle_.Charge(account, ThreadTime() - start_ - free_);
}

Gate::Gate(Peers& peers, Tokens& tokens, const Clock& clock, Rules rules, bool insecure)
    : peers_(peers),
      tokens_(tokens),
      clock_(clock),
      insecure_(insecure),
      throttle_(clock, rules.calls),
      policy_(std::make_shared<const AccessPolicy>(std::move(rules.access))) {
  tokens_.OnWithdrawal(std::bind_front(&Gate::CutOff, this));
}

Gate::~Gate() { tokens_.OnWithdrawal(nullptr); }

void Gate::SetRules(Rules rules) {
  throttle_.SetLimits(rules.calls);
  const MutexLock lock(mutex_);
  policy_ = std::make_shared<const AccessPolicy>(std::move(rules.access));
}

std::unique_ptr<grpc::ContextAllocator> Gate::MakeContextAllocator() {
  return std::make_unique<Contexts>(*this);
}

absl::StatusOr<Throttle::Pass> Gate::AdmitJob(const Visitor& visitor) {
  absl::StatusOr<Throttle::Pass> pass = throttle_.EnterAll(visitor.accounts(), /*large=*/true);
  if (!pass.ok()) meters::Denied(pass.status());
  return pass;
}

std::optional<uid_t> Gate::UserOf(const CallContext& context) {
  const absl::StatusOr<std::shared_ptr<const Peer>> peer = peers_.Find(context.peer());
  return peer.ok() ? (*peer)->user : std::nullopt;
}

Store::Overseer Gate::Oversee(const CallContext& context, std::function<bool()> wanted) {
  const auto& own = static_cast<const Context&>(context);
  return [this, pass = own.pass, accounts = own.metered,
          wanted = std::move(wanted)](const Store::Read& step) {
    if (!wanted()) return true;
    // The handler had the call's free time. On a fast core, every step would fit in another.
    const Meter meter(*this, accounts, /*free=*/absl::ZeroDuration());
    return step();
  };
}

absl::StatusOr<Visitor> Gate::Admit(CallContext& context, absl::string_view request_type,
                                    size_t bytes) {
  absl::StatusOr<Visitor> visitor =
      Check(static_cast<Context&>(context), absl::StripSuffix(request_type, "Request"), bytes);
  if (!visitor.ok()) meters::Denied(visitor.status());
  return visitor;
}

absl::StatusOr<Visitor> Gate::Check(Context& context, absl::string_view method, size_t bytes) {
  ASSIGN_OR_RETURN(Visitor visitor, Identify(context));
  ASSIGN_OR_RETURN(const Rule rule, Authorize(visitor, method));
  const bool large = rule.weight >= Weight::kListing || bytes > kLargeRequestBytes;
  const bool renewal = rule.weight == Weight::kRenewal;
  std::vector<Account> accounts = visitor.accounts();
  if (renewal) {
    for (Account& account : accounts) account.name.insert(0, "renewals of ");
  }
  ASSIGN_OR_RETURN(context.pass, throttle_.EnterAll(accounts, large));
  if (!visitor.admin && !renewal && rule.weight != Weight::kTensor) {
    context.metered = std::move(accounts);
  }

  // A token can revoke itself, and must then still hear the answer.
  if (visitor.token_id.empty() || method == "RevokeToken") return visitor;
  context.token_use = {visitor.token_id, context.c_call()};
  {
    const MutexLock lock(mutex_);
    calls_by_token_.insert(context.token_use);
  }
  if (tokens_.Has(visitor.token_id)) return visitor;
  return Error(reason::kUnauthenticated, "the token has just been revoked");
}

absl::StatusOr<Visitor> Gate::Identify(const CallContext& context) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Peer> peer, peers_.Find(context.peer()));
  if (peer->door == Door::kLocal) return policy()->VisitorFor(peer->person);
  if (peer->door == Door::kTcp && insecure_) {
    return policy()->VisitorFor(Person{kAnonymous, Credential::kNone});
  }
  ASSIGN_OR_RETURN(const std::optional<absl::string_view> secret, TokenOf(context));
  if (secret) {
    ASSIGN_OR_RETURN(const TokenRecord token, tokens_.Verify(*secret));
    return policy()->VisitorFor(token);
  }
  if (peer->door == Door::kTokensOnly) {
    return Error(reason::kUnauthenticated,
                 "this socket takes only tokens; give one, as in DEVBROKER_TOKEN");
  }
  ASSIGN_OR_RETURN(const Person person, HolderOfCertificate(context));
  return policy()->VisitorFor(person);
}

absl::StatusOr<Person> Gate::HolderOfCertificate(const CallContext& context) {
  const std::string certificate = PropertyOf(context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (certificate.empty()) {
    return Error(reason::kUnauthenticated,
                 "the call has no credential; give a token, as in DEVBROKER_TOKEN, or a client "
                 "certificate");
  }
  std::string name = PropertyOf(context, GRPC_X509_CN_PROPERTY_NAME);
  // A colon marks the daemon's own names, such as "uid:1000".
  if (!CheckOwnerName(name).ok() || absl::StrContains(name, ':') || name == kAnonymous) {
    return Error(reason::kUnauthenticated, "the certificate's common name, ", Quote(name),
                 ", can't be a user's name");
  }
  // The handshake has checked this too, but a connection can last for years.
  const MutexLock lock(mutex_);
  if (expiry_by_certificate_.size() >= kCertificatesToRemember) expiry_by_certificate_.clear();
  const auto [expiry, added] = expiry_by_certificate_.try_emplace(certificate);
  if (added) expiry->second = ExpiryOf(certificate);
  if (expiry->second >= clock_.WallNow()) return Person{std::move(name), Credential::kCertificate};
  return Error(reason::kUnauthenticated, "the certificate of ", Quote(name),
               " has expired; connect again with a new one");
}

void Gate::CutOff(const std::string& token_id) {
  std::vector<grpc_call*> calls;
  {
    const MutexLock lock(mutex_);
    for (auto it = calls_by_token_.lower_bound({token_id, nullptr});
         it != calls_by_token_.end() && it->first == token_id; ++it) {
      grpc_call_ref(calls.emplace_back(it->second));
    }
  }
  // A call can end within this, and then takes the lock.
  for (grpc_call* call : calls) {
    grpc_call_cancel_with_status(call, GRPC_STATUS_UNAUTHENTICATED,
                                 "the token has expired or been revoked", nullptr);
    grpc_call_unref(call);
  }
}

std::shared_ptr<const AccessPolicy> Gate::policy() {
  const MutexLock lock(mutex_);
  return policy_;
}

}  // namespace devbroker::server
