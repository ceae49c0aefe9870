#include "server/drivers/context_proxy.h"

#include <atomic>
#include <utility>

#include "base/error.h"
#include "server/drivers/driver_process.h"

namespace devbroker::server {
namespace {

std::atomic<uint64_t> last_id = 0;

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

void ContextProxy::Open(std::shared_ptr<DriverProcess> process,
                        const std::vector<hal::UnitSet>& members, uint64_t budget_group,
                        Callback<std::shared_ptr<ContextProxy>> opened) {
  const auto proxy = std::make_shared<ContextProxy>(std::move(process));
  wire::Request request = NewRequest(proxy->id_);
  request.mutable_open_context()->set_budget_group(budget_group);
  for (const hal::UnitSet& units : members) {
    request.mutable_open_context()->add_members()->mutable_units()->Add(units.begin(), units.end());
  }
  proxy->process_->Call(std::move(request), [proxy, opened = std::move(opened)](const auto& reply) {
    if (!reply.ok()) return opened(reply.status());
    opened(proxy);
  });
}

ContextProxy::ContextProxy(std::shared_ptr<DriverProcess> process)
    : process_(std::move(process)), id_(++last_id) {}

bool ContextProxy::lost() const { return process_->ended(); }

void ContextProxy::WriteBuffer(const CallOptions& options, BufferHandle buffer, Segment& from,
                               uint64_t bytes, Done done) {
  process_->Share(from);
  wire::Request request = NewRequest(id_, options);
  *request.mutable_write_buffer() = NewCopy(buffer, 0, from, bytes);
  process_->Call(std::move(request), StatusOnly(std::move(done)), options.observer);
}

void ContextProxy::ReadBuffer(const CallOptions& options, BufferHandle buffer, uint64_t offset,
                              Segment& to, uint64_t bytes, Done done) {
  process_->Share(to);
  wire::Request request = NewRequest(id_, options);
  *request.mutable_read_buffer() = NewCopy(buffer, offset, to, bytes);
  process_->Call(std::move(request), StatusOnly(std::move(done)), options.observer);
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
  process_->Call(std::move(request), std::move(on_reply), options.observer);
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
  process_->Call(std::move(request), std::move(on_reply), options.observer);
}

void ContextProxy::Close(std::function<void()> closed) {
  wire::Request request = NewRequest(id_);
  request.mutable_close_context();
  // The call fails only if the process has ended, which frees the memory too.
  process_->Call(std::move(request), [closed = std::move(closed)](const auto&) { closed(); });
}

}  // namespace devbroker::server
