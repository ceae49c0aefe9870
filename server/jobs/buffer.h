#ifndef DEVBROKER_SERVER_JOBS_BUFFER_H_
#define DEVBROKER_SERVER_JOBS_BUFFER_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "backends/hal/tensor.h"
#include "server/drivers/context_proxy.h"
#include "server/drivers/segment.h"
#include "server/jobs/budget.h"
#include "server/jobs/context.h"

namespace devbroker::server {

struct BufferInfo {
  std::string id;
  std::string lease_id;
  uint32_t partition = 0;
  hal::TensorSpec spec;
};

// A lease's tensor, and where its data is: on the host from its upload until its first use, then in
// one or more contexts. A buffer with no bytes is nowhere. Jobs share it with the lease's table, so
// it outlives its deletion until they have run. Once it is in that table, all but info() is for the
// jobs' strand.
class Buffer {
 public:
  // Its memory in one context.
  struct Allocation {
    std::shared_ptr<Context> context;
    std::shared_ptr<ContextProxy> proxy;
    uint32_t member = 0;  // One that has used it, and so has a queue.
    bool current = true;  // False once the buffer has been changed elsewhere.
    std::optional<Budget::Charge> charge;
  };

  // `charge` pays for its first allocation.
  Buffer(BufferInfo info, Budget::Charge charge, std::shared_ptr<Segment> host = nullptr,
         BufferHandle handle = NewBufferHandle());
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const BufferInfo& info() const { return info_; }
  BufferHandle handle() const { return handle_; }  // The same in every context.
  const std::shared_ptr<Segment>& host() const { return host_; }

  // An allocation that has the data, or null.
  const Allocation* Source() const;
  // Whether its data has gone with a driver.
  bool lost() const { return info_.spec.bytes() > 0 && host_ == nullptr && Source() == nullptr; }
  bool CurrentIn(const Context& context) const;
  // Whether a use in `context` takes an allocation that is not paid for.
  bool NeedsChargeFor(const Context& context) const;

  // The data has been put in `allocation`, which has a charge if NeedsChargeFor() said so.
  void Arrive(Allocation allocation);
  // The data has been read into `host`. Frees that allocation, and keeps its charge.
  void Evacuate(const Allocation& from, std::shared_ptr<Segment> host);
  // The data is about to change in `context`.
  void ChangeIn(const Context& context);

  // Frees its memory in deleted contexts, if the data is elsewhere. No task may be using it.
  void FreeSpareAllocations();

 private:
  const Allocation* Find(const Context& context) const;
  bool IsSpare(const Allocation& allocation) const;

  const BufferInfo info_;
  const BufferHandle handle_;
  std::shared_ptr<Segment> host_;
  std::list<Allocation> allocations_;
  std::optional<Budget::Charge> prepaid_;  // For its next allocation.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BUFFER_H_
