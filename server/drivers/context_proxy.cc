#include "server/drivers/context_proxy.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/numeric/int128.h"
#include "base/error.h"
#include "server/drivers/driver_process.h"

namespace devbroker::server {
namespace {

std::atomic<uint64_t> last_id = 0;

// Memory is cleared at least this many times as fast as a deadline allows it to be worked on.
constexpr uint64_t kClearingSpeedup = 32;

// Holds a proxy, and one pin of its process.
class Pin {
 public:
  Pin(std::shared_ptr<ContextProxy> proxy, DriverProcess& process)
      : proxy_(std::move(proxy)), process_(process) {}
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() { process_.Unpin(); }

 private:
  const std::shared_ptr<ContextProxy> proxy_;
  DriverProcess& process_;
};

wire::Request NewRequest(uint64_t context, const CallOptions& options = {}) {
  wire::Request request;
  request.set_context(context);
  request.set_member(options.member);
  request.set_memory_limit(options.memory_limit);
  request.set_trim(options.trim);
  return request;
}

wire::Copy NewCopy(BufferHandle buffer, uint64_t offset, const Segment& segment, uint64_t bytes) {
  wire::Copy copy;
  copy.set_buffer(static_cast<uint64_t>(buffer));
  copy.set_buffer_offset(offset);
  copy.set_segment(segment.id());
  copy.set_bytes(bytes);
  return copy;
}

Callback<wire::Reply> StatusOnly(Done done) {
  return
      [done = std::move(done)](const absl::StatusOr<wire::Reply>& reply) { done(reply.status()); };
}

}  // namespace

BufferHandle NewBufferHandle() { return BufferHandle{++last_id}; }

ContextProxy::ContextProxy(std::shared_ptr<DriverProcess> process, uint64_t budget_group)
    : process_(std::move(process)), id_(++last_id), budget_group_(budget_group) {}

void ContextProxy::Open(const std::vector<hal::UnitSet>& members, Done opened) {
  wire::Request request = NewRequest(id_);
  request.mutable_open_context()->set_budget_group(budget_group_);
  for (const hal::UnitSet& units : members) {
    request.mutable_open_context()->add_members()->mutable_units()->Add(units.begin(), units.end());
  }
  process_->Call(std::move(request), StatusOnly(std::move(opened)));
}

bool ContextProxy::lost() const { return process_->ending(); }

std::shared_ptr<ContextProxy> ContextProxy::Pinned() {
  if (!process_->Pin()) return nullptr;
  return {std::make_shared<Pin>(shared_from_this(), *process_), this};
}

uint64_t ContextProxy::Weigh(uint64_t bytes, const CallOptions& options) {
  // Any call may have to clear what earlier ones left in the pool.
  const uint64_t earlier = footprint_;
  if (earlier < options.memory_limit) footprint_ += std::min(bytes, options.memory_limit - earlier);
  return bytes + earlier / kClearingSpeedup;
}

void ContextProxy::WriteBuffer(const CallOptions& options, BufferHandle buffer, Segment& from,
                               uint64_t bytes, Done done) {
  process_->Share(from);
  wire::Request request = NewRequest(id_, options);
  *request.mutable_write_buffer() = NewCopy(buffer, 0, from, bytes);
  process_->Call(std::move(request), StatusOnly(std::move(done)),
                 {LaneOf(id_, budget_group_), Weigh(bytes, options)}, options.observer);
}

void ContextProxy::ReadBuffer(const CallOptions& options, BufferHandle buffer, uint64_t offset,
                              Segment& to, uint64_t bytes, Done done) {
  process_->Share(to);
  wire::Request request = NewRequest(id_, options);
  *request.mutable_read_buffer() = NewCopy(buffer, offset, to, bytes);
  process_->Call(std::move(request), StatusOnly(std::move(done)),
                 {LaneOf(id_, budget_group_), Weigh(bytes, options)}, options.observer);
}

void ContextProxy::FreeBuffer(BufferHandle buffer) {
  wire::Request request = NewRequest(id_);
  request.set_free_buffer(static_cast<uint64_t>(buffer));
  process_->Notify(request);
}

void ContextProxy::Nonzero(const CallOptions& options, const NonzeroCall& call,
                           Callback<NonzeroOutcome> done) {
  wire::Request request = NewRequest(id_, options);
  wire::Nonzero& job = *request.mutable_nonzero();
  job.set_data_type(static_cast<uint32_t>(call.spec.type()));
  job.mutable_shape()->Add(call.spec.shape().begin(), call.spec.shape().end());
  job.set_origin(call.elements.first);
  job.set_elements(call.elements.count);
  job.set_input_offset(call.input_offset);
  job.set_output_limit(call.output_limit);
  if (Segment* const* segment = std::get_if<Segment*>(&call.input)) {
    process_->Share(**segment);
    job.set_input_segment((*segment)->id());
  } else {
    job.set_input_buffer(static_cast<uint64_t>(std::get<BufferHandle>(call.input)));
  }
  if (Segment* const* segment = std::get_if<Segment*>(&call.output)) {
    process_->Share(**segment);
    job.set_output_segment((*segment)->id());
  } else if (const auto* buffer = std::get_if<BufferHandle>(&call.output)) {
    job.set_output_buffer(static_cast<uint64_t>(*buffer));
  }

  auto on_reply = [elements = call.elements.count, limit = call.output_limit,
                   row_bytes = call.spec.coordinate_bytes(),
                   done = std::move(done)](const auto& reply) {
    if (!reply.ok()) return done(reply.status());
    // The daemon reads as many rows as the driver says that it wrote.
    const wire::NonzeroDone& result = reply->nonzero();
    if (!reply->has_nonzero() || result.count() > elements ||
        (result.written() && result.count() * row_bytes > limit)) {
      return done(Error(reason::kDriverError, "the driver gave an impossible result"));
    }
    done(NonzeroOutcome{result.count(), result.written(), result.allocated_bytes(),
                        absl::Nanoseconds(result.device_nanoseconds())});
  };
  const absl::uint128 most_output =
      absl::uint128(call.elements.count) * call.spec.coordinate_bytes();
  const uint64_t bytes =
      call.elements.count * hal::WidthOf(call.spec.type()) +
      static_cast<uint64_t>(std::min<absl::uint128>(most_output, call.output_limit));
  process_->Call(std::move(request), std::move(on_reply),
                 {LaneOf(id_, budget_group_), Weigh(bytes, options)}, options.observer);
}

void ContextProxy::AddScalar(const CallOptions& options, BufferHandle buffer, hal::Range elements,
                             int32_t value, Callback<absl::Duration> device_time) {
  wire::Request request = NewRequest(id_, options);
  wire::AddScalar& job = *request.mutable_add_scalar();
  job.set_buffer(static_cast<uint64_t>(buffer));
  job.set_first(elements.first);
  job.set_elements(elements.count);
  job.set_value(value);
  auto on_reply = [done = std::move(device_time)](const auto& reply) {
    if (!reply.ok()) return done(reply.status());
    if (!reply->has_add_scalar()) {
      return done(Error(reason::kDriverError, "the driver gave an impossible result"));
    }
    done(absl::Nanoseconds(reply->add_scalar().device_nanoseconds()));
  };
  process_->Call(std::move(request), std::move(on_reply),
                 {LaneOf(id_, budget_group_), Weigh(elements.count * sizeof(int32_t), options)},
                 options.observer);
}

void ContextProxy::Close(std::function<void()> closed) {
  wire::Request request = NewRequest(id_);
  request.mutable_close_context();
  // The call fails only if the process has ended, which frees the memory too.
  process_->Call(std::move(request), [closed = std::move(closed)](const auto&) { closed(); },
                 {.bytes = footprint_ / kClearingSpeedup});
}

}  // namespace devbroker::server
