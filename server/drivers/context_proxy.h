#ifndef DEVBROKER_SERVER_DRIVERS_CONTEXT_PROXY_H_
#define DEVBROKER_SERVER_DRIVERS_CONTEXT_PROXY_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "backends/hal/device_info.h"
#include "backends/hal/queue.h"
#include "backends/hal/tensor.h"
#include "base/callback.h"
#include "server/drivers/driver_call.h"
#include "server/drivers/segment.h"

namespace devbroker::server {

class DriverProcess;

// Names a buffer. Several contexts may each have memory under one handle. Never reused.
enum class BufferHandle : uint64_t {};
BufferHandle NewBufferHandle();

// Where a call runs, and within what memory.
struct CallOptions {
  uint32_t member = 0;
  uint64_t memory_limit = 0;  // For the context's whole budget group.
  bool trim = false;          // Gives idle memory back to the device before the call ends.
  CallObserver
      observer;  // May be empty. Hears of a call that fails too, unless the driver is lost.
};

struct NonzeroCall {
  hal::TensorSpec spec;
  hal::Range elements;
  std::variant<Segment*, BufferHandle> input;
  uint64_t input_offset = 0;  // In bytes.
  std::variant<std::monostate, Segment*, BufferHandle> output;
  uint64_t output_limit = 0;  // A larger result is counted, but not written.
};

struct NonzeroOutcome {
  uint64_t count = 0;
  bool written = false;
  uint64_t allocated_bytes = 0;  // For an output buffer.
  absl::Duration device_time;
};

// A context in a driver process. A segment must live until the call that uses it has ended. A
// member's calls run in the order they were made, and different members' at the same time.
// Thread-safe.
class ContextProxy : public std::enable_shared_from_this<ContextProxy> {
 public:
  ContextProxy(std::shared_ptr<DriverProcess> process, uint64_t budget_group);

  // Makes the context in the driver. It comes before any other call.
  void Open(const std::vector<hal::UnitSet>& members, Done opened);

  // Whether the process has ended or is about to, and takes the context's buffers with it.
  bool lost() const;
  // A pointer to this proxy that keeps the process from being ended as idle, for as long as a copy
  // of it lives. Whoever makes calls or has a buffer here holds one. Null if lost().
  std::shared_ptr<ContextProxy> Pinned();

  // Fills `buffer` from the start of `from`, and allocates it first if this context lacks it.
  void WriteBuffer(const CallOptions& options, BufferHandle buffer, Segment& from, uint64_t bytes,
                   Done done);
  void ReadBuffer(const CallOptions& options, BufferHandle buffer, uint64_t offset, Segment& to,
                  uint64_t bytes, Done done);
  void FreeBuffer(BufferHandle buffer);

  void Nonzero(const CallOptions& options, const NonzeroCall& call, Callback<NonzeroOutcome> done);

  // Adds `value` to some of a buffer's int32 elements, and wraps around. With no elements, nothing
  // is launched and the buffer need not exist.
  void AddScalar(const CallOptions& options, BufferHandle buffer, hal::Range elements,
                 int32_t value, Callback<absl::Duration> device_time);

  // Calls `closed` once the context's memory is cleared and freed. No call may be in flight.
  void Close(std::function<void()> closed);

 private:
  // The bytes that a call's deadline allows for, if it reads and writes `bytes` itself.
  uint64_t Weigh(uint64_t bytes, const CallOptions& options);

  const std::shared_ptr<DriverProcess> process_;
  const uint64_t id_;
  const uint64_t budget_group_;
  std::atomic<uint64_t> footprint_ = 0;  // No less than the memory that it may have to clear.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_CONTEXT_PROXY_H_
