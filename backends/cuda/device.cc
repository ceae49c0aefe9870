#include "backends/cuda/device.h"

#include <utility>
#include <vector>

#include "backends/cuda/context.h"
#include "backends/cuda/describe.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/split.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::cuda {
namespace {

class Device final : public hal::Device {
 public:
  Device(hal::DeviceInfo info, std::unique_ptr<Split> split, std::unique_ptr<Gpu> gpu)
      : info_(std::move(info)), split_(std::move(split)), gpu_(std::move(gpu)) {}

  ~Device() override { gpu_->primary->Activate().IgnoreError(); }

  const hal::DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<hal::Context>> CreateContext(
      const std::vector<hal::UnitSet>& members) override {
    RETURN_IF_ERROR(gpu_->primary->Activate());
    std::vector<std::unique_ptr<Partition>> partitions;
    for (const hal::UnitSet& units : members) {
      ASSIGN_OR_RETURN(partitions.emplace_back(), split_->CreatePartition(units));
    }
    return std::make_unique<Context>(*gpu_, std::move(partitions));
  }

 private:
  const hal::DeviceInfo info_;
  const std::unique_ptr<Split> split_;
  const std::unique_ptr<Gpu> gpu_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Device>> OpenDevice(CUdevice device) {
  ASSIGN_OR_RETURN(std::unique_ptr<Split> split, Split::Create(device));
  ASSIGN_OR_RETURN(hal::DeviceInfo info, Describe(device, *split));
  if (!info.has_kernels) {
    return Error(reason::kNoKernels, "Kernels built with CUDA ", CUDA_VERSION / 1000, ".",
                 CUDA_VERSION % 1000 / 10, " can't run on ", info.name, " (compute capability ",
                 info.compute_capability,
                 ") under the installed NVIDIA driver. Update the driver, or build with a toolkit "
                 "that supports both.");
  }
  auto gpu = std::make_unique<Gpu>();
  ASSIGN_OR_RETURN(gpu->primary, PrimaryContext::Retain(device));
  RETURN_IF_ERROR(gpu->primary->Activate());
  ASSIGN_OR_RETURN(gpu->kernels, Kernels::Load());
  ASSIGN_OR_RETURN(gpu->allocator, Allocator::Create(device, *gpu->primary));
  return std::make_unique<Device>(std::move(info), std::move(split), std::move(gpu));
}

}  // namespace devbroker::cuda
