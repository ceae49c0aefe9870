#ifndef DEVBROKER_SERVER_RPC_GATE_H_
#define DEVBROKER_SERVER_RPC_GATE_H_

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/mutex.h"
#include "base/worker.h"
#include "server/access/access_policy.h"
#include "server/access/throttle.h"
#include "server/access/tokens.h"
#include "server/rpc/peers.h"

struct grpc_call;
namespace grpc {
class CallbackServerContext;
class ContextAllocator;
}  // namespace grpc

namespace devbroker::server {

using CallContext = grpc::CallbackServerContext;

// Every call passes here first: who is calling, whether a rule allows it, and whether it is within
// the caller's limits. It must outlive the server. Thread-safe.
class Gate {
 public:
  struct Rules {
    AccessPolicy access;
    CallLimits calls;
  };

  // While it lives, this thread's time counts against the caller of an admitted call.
  class Meter {
   public:
    // What a plain call takes, and so is covered by the limit on their rate.
    static constexpr absl::Duration kFreeTime = absl::Microseconds(100);

    Meter(Gate& gate, const CallContext& context);
    Meter(Gate& gate, std::vector<Account> accounts, absl::Duration free = kFreeTime);
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter();

   private:
    Throttle& throttle_;
    const std::vector<Account> accounts_;
    const absl::Duration free_;
    absl::Duration start_;
  };

  // With `insecure`, every TCP caller is `anonymous`.
  Gate(Peers& peers, Tokens& tokens, const Clock& clock, Rules rules, bool insecure);
  ~Gate();

  // Calls that are open keep the role that they began with.
  void SetRules(Rules rules);

  // The server must make its contexts with this, since they hold what a call counts against.
  std::unique_ptr<grpc::ContextAllocator> MakeContextAllocator();
  size_t open_calls() const { return open_calls_; }
  // Where to undo a call whose caller has gone, away from the threads that take new calls.
  Worker& cancellations() { return cancellations_; }

  // Call it once for each call, in its handler. Each RPC has a request type of its own, which is
  // how its rule is found. For a stream of requests, pass an empty one.
  template <typename Request>
  absl::StatusOr<Visitor> Admit(CallContext* context, const Request& request) {
    return Admit(*context, Request::descriptor()->name(), request.ByteSizeLong());
  }
  // For each job on a stream that has been admitted.
  absl::StatusOr<Throttle::Pass> AdmitJob(const Visitor& visitor);

  // The user id at the other end of the call's connection, if that is a Unix socket.
  std::optional<uid_t> UserOf(const CallContext& context);

  // For an admitted call's read of the store. The call counts as open for as long as that is
  // queued, its time counts against the visitor, and it is dropped once `wanted` says no.
  Store::Overseer Oversee(const CallContext& context, std::function<bool()> wanted);

 private:
  class Context;
  class Contexts;

  absl::StatusOr<Visitor> Admit(CallContext& context, absl::string_view request_type, size_t bytes);
  absl::StatusOr<Visitor> Check(Context& context, absl::string_view method, size_t bytes);
  absl::StatusOr<Visitor> Identify(const CallContext& context);
  absl::StatusOr<Person> HolderOfCertificate(const CallContext& context);
  // Ends the open calls that came with this token.
  void CutOff(const std::string& token_id);
  std::shared_ptr<const AccessPolicy> policy();

  Peers& peers_;
  Tokens& tokens_;
  const Clock& clock_;
  const bool insecure_;
  Throttle throttle_;
  std::atomic<size_t> open_calls_ = 0;

  Mutex mutex_;
  std::shared_ptr<const AccessPolicy> policy_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<std::string, grpc_call*>> calls_by_token_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Time> expiry_by_certificate_ ABSL_GUARDED_BY(mutex_);
  Worker cancellations_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_GATE_H_
