#ifndef DEVBROKER_SERVER_JOBS_BUFFER_H_
#define DEVBROKER_SERVER_JOBS_BUFFER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "backends/hal/tensor.h"
#include "server/drivers/context_proxy.h"
#include "server/drivers/segment.h"
#include "server/jobs/budget.h"

namespace devbroker::server {

struct BufferInfo {
  std::string id;
  std::string lease_id;
  uint32_t partition = 0;
  hal::TensorSpec spec;
};

// A lease's tensor. Jobs share it with the lease's table, so it outlives its deletion until they
// have run.
struct Buffer {
  Buffer(BufferInfo info, Budget::Charge charge)
      : info(std::move(info)), charge(std::move(charge)) {}
  ~Buffer() {
    if (context != nullptr) context->FreeBuffer(handle);
  }

  const BufferInfo info;
  const Budget::Charge charge;

  // Where the data is: on the host from its upload until its first use, then in a context. A buffer
  // with no bytes is nowhere. Once the buffer is in its table, only the jobs' strand touches these.
  std::shared_ptr<Segment> host;
  std::shared_ptr<ContextProxy> context;
  BufferHandle handle = NewBufferHandle();
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BUFFER_H_
