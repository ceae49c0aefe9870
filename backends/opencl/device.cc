#include "backends/opencl/device.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/opencl/context.h"
#include "backends/opencl/domain.h"
#include "backends/opencl/priming.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::opencl {
namespace {

class Device final : public hal::Device {
 public:
  Device(const View& view, std::shared_ptr<Domain> whole) : view_(view), whole_(std::move(whole)) {}

  const hal::DeviceInfo& info() const override { return view_.info; }

  absl::StatusOr<std::unique_ptr<hal::Context>> CreateContext(
      const std::vector<hal::UnitSet>& members) override {
    std::vector<std::vector<cl_device_id>> devices_of_member;
    std::vector<cl_device_id> all;
    for (const hal::UnitSet& units : members) {
      for (cl_device_id device : devices_of_member.emplace_back(view_.split.DevicesOf(units))) {
        if (std::ranges::count(all, device) == 0) all.push_back(device);
      }
    }
    std::shared_ptr<Domain> domain = whole_;
    if (all != std::vector{view_.split.root()}) {
      Traits traits = view_.traits;
      traits.group_size = whole_->program().group_size();
      ASSIGN_OR_RETURN(domain, Domain::Create(all, traits));
    }
    return MakeContext(std::move(domain), std::move(devices_of_member));
  }

 private:
  const View& view_;
  // Serves every context on the undivided device. On a GPU another would take a part of a second
  // to make, and memory that no budget counts.
  const std::shared_ptr<Domain> whole_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Device>> OpenDevice(const View& view) {
  if (!view.info.has_kernels) {
    return Error(reason::kNoKernels, "The OpenCL kernels can't run on ", view.info.name, ": ",
                 view.why_no_kernels, ".");
  }
  ASSIGN_OR_RETURN(std::shared_ptr<Domain> whole, Domain::Create({view.split.root()}, view.traits));
  RETURN_IF_ERROR(PrimeKernels(*whole, view.split.root()));
  return std::make_unique<Device>(view, std::move(whole));
}

}  // namespace devbroker::opencl
