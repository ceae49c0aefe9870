#include "backends/host/served_context.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::host {
namespace {

// The wait is a part of the write, so the trace shows no finish for it.
absl::Status WriteAndWait(HostMemory data, hal::Address to, TracedQueue& queue) {
  absl::Status status = queue.Write(data, to);
  status.Update(queue.untraced().Finish().status());
  return status;
}

}  // namespace

ServedContext::ServedContext(std::unique_ptr<hal::Context> context, size_t members, bool linger,
                             const SegmentTable& segments, std::shared_ptr<BudgetGroup> group)
    : segments_(segments),
      context_(std::move(context)),
      pool_(*context_, members, std::move(group)) {
  while (members_.size() < members) members_.emplace_back(linger);
}

ServedContext::~ServedContext() {
  {
    const MutexLock lock(mutex_);
    buffers_.clear();
    if (cleaner_) cleaner_->thread.Post([&queue = cleaner_->queue] { queue.reset(); });
  }
  PostTrim(members_[0], 0);
  for (Member& member : members_) member.thread.Post([&member] { member.queue.reset(); });
}

void ServedContext::Enqueue(wire::Request request, Respond respond) {
  if (request.member() >= members_.size()) {
    return respond(
        ReplyWith(Error(reason::kDriverError, "the context has no member ", request.member())));
  }
  Worker& thread = members_[request.member()].thread;
  thread.Post([this, request = std::move(request), respond = std::move(respond)] {
    wire::Reply reply;
    const absl::Status status = Execute(request, reply);
    if (!status.ok()) *reply.mutable_failure() = ToWire(status);
    respond(std::move(reply));
  });
}

void ServedContext::FreeBuffer(uint64_t id) {
  {
    const MutexLock lock(mutex_);
    buffers_.erase(id);
  }
  ShedSurplus();
}

void ServedContext::ShedSurplus() {
  if (!pool_.HasSurplus()) return;
  const MutexLock lock(mutex_);
  if (!cleaner_) cleaner_.emplace(/*linger=*/false);
  PostTrim(*cleaner_, pool_.allowance());
}

absl::Status ServedContext::Execute(const wire::Request& request, wire::Reply& reply) {
  std::unique_ptr<hal::Queue>& own = members_[request.member()].queue;
  const bool is_first_use = own == nullptr;
  if (is_first_use) {
    ASSIGN_OR_RETURN(own, context_->CreateQueue(request.member()));
  }
  TracedQueue queue(*own, reply);
  if (is_first_use) queue.Record(wire::Call::KIND_QUEUE);

  group()->SetBudget(request.memory_limit());
  absl::Status status = Perform(request, queue, reply);
  if (request.trim() || pool_.HasSurplus()) {
    status.Update(pool_.Trim(pool_.allowance(), *own).status());
  }
  return status;
}

absl::Status ServedContext::Perform(const wire::Request& request, TracedQueue& queue,
                                    wire::Reply& reply) {
  if (request.has_write_buffer()) return WriteBuffer(request.write_buffer(), queue);
  if (request.has_read_buffer()) return ReadBuffer(request.read_buffer(), queue);
  if (request.has_add_scalar()) {
    ASSIGN_OR_RETURN(*reply.mutable_add_scalar(), AddScalar(request.add_scalar(), queue));
  } else {
    ASSIGN_OR_RETURN(*reply.mutable_nonzero(),
                     Nonzero(request.nonzero(), queue, members_[request.member()].forecast));
  }
  return absl::OkStatus();
}

absl::Status ServedContext::WriteBuffer(const wire::Copy& copy, TracedQueue& queue) {
  ASSIGN_OR_RETURN(const HostMemory data, segments_.Find(copy.segment(), copy.bytes()));
  if (data.empty()) return absl::OkStatus();
  if (HasBuffer(copy.buffer())) {
    ASSIGN_OR_RETURN(const hal::Address target, FindBuffer(copy.buffer(), 0, data.size()));
    return WriteAndWait(data, target, queue);
  }
  MemoryPool::Account account(pool_, queue.untraced());
  ASSIGN_OR_RETURN(MemoryPool::Block block, account.Take(data.size(), data.size()));
  queue.Record(wire::Call::KIND_ALLOCATION, block->size());
  RETURN_IF_ERROR(WriteAndWait(data, {block.get()}, queue));
  account.Keep(block);
  KeepBuffer(copy.buffer(), std::move(block));
  return absl::OkStatus();
}

absl::Status ServedContext::ReadBuffer(const wire::Copy& copy, hal::Queue& queue) {
  ASSIGN_OR_RETURN(const HostMemory data, segments_.Find(copy.segment(), copy.bytes()));
  ASSIGN_OR_RETURN(const hal::Address source,
                   FindBuffer(copy.buffer(), copy.buffer_offset(), data.size()));
  return queue.Read(source, data);
}

absl::StatusOr<wire::NonzeroDone> ServedContext::Nonzero(const wire::Nonzero& request,
                                                         TracedQueue& queue, Forecast& forecast) {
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
    job.output = KeepOnDevice{request.output_limit(), &forecast};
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

absl::StatusOr<wire::AddScalarDone> ServedContext::AddScalar(const wire::AddScalar& request,
                                                             hal::Queue& queue) {
  constexpr uint64_t kWidth = sizeof(int32_t);
  wire::AddScalarDone done;
  if (request.elements() == 0) return done;
  if (std::max(request.first(), request.elements()) >
      std::numeric_limits<uint64_t>::max() / kWidth) {
    return Error(reason::kDriverError, "the job's elements lie outside its buffer");
  }
  ASSIGN_OR_RETURN(const hal::Address first, FindBuffer(request.buffer(), request.first() * kWidth,
                                                        request.elements() * kWidth));
  const absl::Status launched = queue.AddScalar(first, request.elements(), request.value());
  const absl::StatusOr<absl::Duration> time = queue.Finish();
  RETURN_IF_ERROR(launched);
  RETURN_IF_ERROR(time.status());
  done.set_device_nanoseconds(absl::ToInt64Nanoseconds(*time));
  return done;
}

void ServedContext::PostTrim(Member& member, uint64_t keep_bytes) {
  const auto trim = [this, &queue = member.queue, keep_bytes]() -> absl::Status {
    if (queue == nullptr) {
      ASSIGN_OR_RETURN(queue, context_->CreateQueue(0));
    }
    return pool_.Trim(keep_bytes, *queue).status();
  };
  member.thread.Post([trim] {
    if (const absl::Status cleared = trim(); !cleared.ok()) {
      // Only the end of the process keeps this memory from the next lease.
      std::cerr << "can't clear a context's memory: " << cleared.message() << '\n';
      std::_Exit(EXIT_FAILURE);
    }
  });
}

bool ServedContext::HasBuffer(uint64_t id) {
  const MutexLock lock(mutex_);
  return buffers_.contains(id);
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
  // If two members have written a new buffer at once, the first block may be in use by now.
  buffers_.try_emplace(id, std::move(block));
}

}  // namespace devbroker::host
