#include "backends/host/served_context.h"

#include <cstdlib>
#include <iostream>
#include <utility>

#include "backends/host/nonzero.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::host {

ServedContext::ServedContext(std::unique_ptr<hal::Context> context, size_t members, bool linger,
                             const SegmentTable& segments)
    : segments_(segments), context_(std::move(context)), pool_(*context_) {
  while (members_.size() < members) members_.emplace_back(linger);
}

ServedContext::~ServedContext() {
  {
    const MutexLock lock(mutex_);
    buffers_.clear();
  }
  members_[0].thread.Post([this] {
    const absl::StatusOr<hal::Queue*> queue = QueueOf(0);
    const absl::Status cleared = queue.ok() ? pool_.Trim(0, **queue) : queue.status();
    if (!cleared.ok()) {
      // Only the end of the process keeps this memory from the next lease.
      std::cerr << "can't clear a context's memory: " << cleared.message() << '\n';
      std::_Exit(EXIT_FAILURE);
    }
  });
  for (Member& member : members_) member.thread.Post([&member] { member.queue.reset(); });
}

void ServedContext::Enqueue(wire::Request request, Respond respond) {
  if (request.member() >= members_.size()) {
    return respond(Error(reason::kDriverError, "the context has no member ", request.member()));
  }
  Worker& thread = members_[request.member()].thread;
  thread.Post([this, request = std::move(request), respond = std::move(respond)] {
    respond(Execute(request));
  });
}

void ServedContext::FreeBuffer(uint64_t id) {
  const MutexLock lock(mutex_);
  buffers_.erase(id);
}

absl::StatusOr<wire::Reply> ServedContext::Execute(const wire::Request& request) {
  ASSIGN_OR_RETURN(hal::Queue* const queue, QueueOf(request.member()));
  pool_.SetBudget(request.memory_limit());
  wire::Reply reply;
  absl::Status status;
  if (request.has_write_buffer()) {
    status = WriteBuffer(request.write_buffer(), *queue);
  } else if (request.has_read_buffer()) {
    status = ReadBuffer(request.read_buffer(), *queue);
  } else {
    absl::StatusOr<wire::NonzeroDone> done = Nonzero(request.nonzero(), *queue);
    status = done.status();
    if (done.ok()) *reply.mutable_nonzero() = *std::move(done);
  }
  if (request.trim()) status.Update(pool_.Trim(kWorkingAllowance, *queue));
  RETURN_IF_ERROR(status);
  return reply;
}

absl::Status ServedContext::WriteBuffer(const wire::Copy& copy, hal::Queue& queue) {
  ASSIGN_OR_RETURN(const HostMemory data, segments_.Find(copy.segment(), copy.bytes()));
  ASSIGN_OR_RETURN(MemoryPool::Block block, pool_.Take(data.size(), data.size(), queue));
  absl::Status status = queue.Write(data, {block.get()});
  status.Update(queue.Finish().status());
  if (status.ok()) KeepBuffer(copy.buffer(), std::move(block));
  return status;
}

absl::Status ServedContext::ReadBuffer(const wire::Copy& copy, hal::Queue& queue) {
  ASSIGN_OR_RETURN(const HostMemory data, segments_.Find(copy.segment(), copy.bytes()));
  ASSIGN_OR_RETURN(const hal::Address source,
                   FindBuffer(copy.buffer(), copy.buffer_offset(), data.size()));
  return queue.Read(source, data);
}

absl::StatusOr<wire::NonzeroDone> ServedContext::Nonzero(const wire::Nonzero& request,
                                                         hal::Queue& queue) {
  NonzeroJob job{.elements = {request.origin(), request.elements()}};
  ASSIGN_OR_RETURN(const hal::DataType type,
                   hal::DataTypeNumbered(static_cast<int>(request.data_type())));
  ASSIGN_OR_RETURN(job.spec,
                   hal::TensorSpec::Create(type, {request.shape().begin(), request.shape().end()}));
  if (request.origin() > job.spec.elements() ||
      request.elements() > job.spec.elements() - request.origin()) {
    return Error(reason::kDriverError, "the job's elements lie outside its tensor");
  }
  if (request.has_input_segment()) {
    ASSIGN_OR_RETURN(job.input, segments_.Find(request.input_segment(), job.spec.bytes()));
  } else {
    ASSIGN_OR_RETURN(job.input,
                     FindBuffer(request.input_buffer(), request.input_offset(), job.spec.bytes()));
  }
  if (request.has_output_segment()) {
    ASSIGN_OR_RETURN(job.output, segments_.Find(request.output_segment(), request.output_limit()));
  } else if (request.has_output_buffer()) {
    job.output = KeepOnDevice{request.output_limit()};
  }

  ASSIGN_OR_RETURN(NonzeroResult result, RunNonzero(job, pool_, queue));
  wire::NonzeroDone done;
  done.set_count(result.count);
  done.set_written(result.written);
  done.set_device_nanoseconds(absl::ToInt64Nanoseconds(result.device_time));
  if (result.kept != nullptr) {
    done.set_allocated_bytes(result.kept->size());
    KeepBuffer(request.output_buffer(), std::move(result.kept));
  }
  return done;
}

absl::StatusOr<hal::Queue*> ServedContext::QueueOf(size_t member) {
  std::unique_ptr<hal::Queue>& queue = members_[member].queue;
  if (queue == nullptr) {
    ASSIGN_OR_RETURN(queue, context_->CreateQueue(member));
  }
  return queue.get();
}

absl::StatusOr<hal::Address> ServedContext::FindBuffer(uint64_t id, uint64_t offset,
                                                       uint64_t bytes) {
  const MutexLock lock(mutex_);
  const auto found = buffers_.find(id);
  if (found == buffers_.end() || offset > found->second->size() ||
      bytes > found->second->size() - offset) {
    return Error(reason::kDriverError, "buffer ", id, " is unknown or too small");
  }
  return hal::Address{found->second.get(), offset};
}

void ServedContext::KeepBuffer(uint64_t id, MemoryPool::Block block) {
  const MutexLock lock(mutex_);
  buffers_[id] = std::move(block);
}

}  // namespace devbroker::host
