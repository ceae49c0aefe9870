#include "backends/opencl/priming.h"

#include <cstdint>

#include "backends/cl_kernels/launch.h"
#include "backends/opencl/errors.h"
#include "base/status_macros.h"

namespace devbroker::opencl {

absl::Status PrimeKernels(const Domain& domain, cl_device_id device) {
  if (!domain.traits().max_groups) return absl::OkStatus();
  ASSIGN_OR_RETURN(const QueueHandle queue, domain.CreateQueue(device));
  ASSIGN_OR_RETURN(Kernels kernels, domain.program().CreateKernels());
  ASSIGN_OR_RETURN(const auto data, domain.Allocate(sizeof(int64_t)));
  ASSIGN_OR_RETURN(const auto scratch, domain.Allocate(cl_kernels::MarksBytes(1)));
  const hal::Address start{data.get()};
  const hal::Marks marks{scratch.get(), 1};
  // A job on one element, which is zero. Every copy of a work group stores the same values.
  for (const cl_kernels::Launch& launch :
       {cl_kernels::PlanClear(*data), cl_kernels::PlanAddScalar(start, 1, 0),
        cl_kernels::PlanMark(start, hal::TestFor(hal::DataType::kInt32), {0, 1}, marks),
        cl_kernels::PlanScan(marks), cl_kernels::PlanWrite(marks, {1}, 0, {0, 1}, start).front()}) {
    ASSIGN_OR_RETURN(const EventHandle done,
                     kernels.Launch(launch, queue.get(), {}, *domain.traits().max_groups));
    RETURN_IF_ERROR(Await(done.get()));
  }
  return absl::OkStatus();
}

}  // namespace devbroker::opencl
