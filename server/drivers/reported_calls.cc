#include "server/drivers/reported_calls.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"

namespace devbroker::server {
namespace {

// Null for an unknown kind.
const char* NameOf(wire::Call::Kind kind) {
  switch (kind) {
    case wire::Call::KIND_QUEUE:
      return "queue";
    case wire::Call::KIND_ALLOCATION:
      return "allocation";
    case wire::Call::KIND_READ:
      return "read";
    case wire::Call::KIND_WRITE:
      return "write";
    case wire::Call::KIND_LAUNCH:
      return "launch";
    case wire::Call::KIND_FINISH:
      return "finish";
    default:
      return nullptr;
  }
}

std::string KernelOf(const wire::Call& call) {
  std::string name = call.kernel().substr(0, kMaxKernelNameBytes);
  std::ranges::replace_if(
      name, [](unsigned char byte) { return !absl::ascii_isalnum(byte) && byte != '_'; }, '?');
  return name;
}

}  // namespace

std::vector<DriverCall> CallsIn(const wire::Reply& reply) {
  std::vector<DriverCall> calls;
  calls.reserve(std::min<size_t>(reply.calls_size(), kMaxCallsInReply));
  for (const wire::Call& call : reply.calls()) {
    if (calls.size() == kMaxCallsInReply) break;
    if (const char* name = NameOf(call.kind())) {
      calls.push_back({name, KernelOf(call), call.bytes(), std::max(call.repeats(), 1U)});
    }
  }
  return calls;
}

}  // namespace devbroker::server
