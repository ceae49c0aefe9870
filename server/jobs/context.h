#ifndef DEVBROKER_SERVER_JOBS_CONTEXT_H_
#define DEVBROKER_SERVER_JOBS_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/callback.h"
#include "base/last_call.h"
#include "base/strand.h"
#include "server/drivers/context_proxy.h"
#include "server/inventory/inventory.h"
#include "server/jobs/call_trace.h"

namespace devbroker::server {

struct ContextInfo {
  struct Member {
    std::string sub_device_id;  // Empty for the partition itself.
    hal::UnitSet units;
  };

  std::string id;  // Empty for a partition's default context, and for a borrowed one.
  uint32_t partition = 0;
  std::vector<Member> members;
};

// What a call to the driver is made for, as the trace tells it.
struct CallPurpose {
  enum class Kind : uint8_t {
    kJob,       // Only an allocation concerns the buffer.
    kTransfer,  // The buffer is read or written.
    kCopy,      // The same, on its way from one context to another.
  };

  std::string job_id;
  std::string buffer_id;
  Kind kind = Kind::kJob;
};

// A memory domain over some sets of units. It exists in the driver only once it is opened, and is
// made again there if the driver is lost. Whatever uses it shares it, and the last to let go closes
// it. Open() and Close() are for the jobs' strand.
class Context : public std::enable_shared_from_this<Context> {
 public:
  // What the contexts of one partition have in common.
  struct Family {
    uint64_t budget_group = 0;
    std::shared_ptr<CallTrace> trace;  // May be null.
    // Held until the context's memory is cleared and freed. May be null.
    std::shared_ptr<LastCall> all_closed;
  };

  Context(const Device& device, ContextInfo info, Family family)
      : device_(device), info_(std::move(info)), family_(std::move(family)) {}
  ~Context() { Close(); }

  const Device& device() const { return device_; }
  const ContextInfo& info() const { return info_; }

  // Whether its holder has deleted it, so that it lingers only for queued jobs and buffers' data.
  bool deleted() const { return deleted_; }
  void MarkDeleted() { deleted_ = true; }

  // Calls `opened` on the strand.
  void Open(Strand& strand, Callback<std::shared_ptr<ContextProxy>> opened);
  // For good: Open() then fails with `cause`. No job's call may be in flight.
  void Close(absl::Status cause = absl::AbortedError("the context is closed"));

  // Puts one request's calls in the trace.
  CallObserver Observer(uint32_t member, CallPurpose purpose) const;

 private:
  void OnOpened(const absl::StatusOr<std::shared_ptr<ContextProxy>>& proxy);

  const Device& device_;
  const ContextInfo info_;
  Family family_;
  std::atomic<bool> deleted_ = false;
  absl::Status closed_;
  std::shared_ptr<ContextProxy> proxy_;
  std::vector<Callback<std::shared_ptr<ContextProxy>>> awaiting_open_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_CONTEXT_H_
