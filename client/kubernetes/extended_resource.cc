#include "client/kubernetes/extended_resource.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

constexpr std::chrono::seconds kKubeletPatience(10);
// A kubelet that has not been watching for this many rounds has forgotten the plugin.
constexpr int kRoundsToWatch = 5;
// The kubelet allocates for all of a pod's containers at once, before it starts any.
constexpr absl::Duration kOneAdmission = absl::Seconds(3);

Names NamesIn(const google::protobuf::RepeatedPtrField<std::string>& ids) {
  return {ids.begin(), ids.end()};
}

// Whether the lease was made a moment ago for an init container, whose slices the kubelet hands on.
bool IsBeingAdmitted(const v1::Lease& lease) {
  const absl::Time made = absl::FromUnixSeconds(lease.create_time().seconds());
  return LabelOf(lease, kPodLabel).empty() && absl::Now() < made + kOneAdmission;
}

void Fill(const Furnishings& given, v1beta1::AllocateResponse::Container& container) {
  container.mutable_environment()->insert(given.environment.begin(), given.environment.end());
  for (const std::string& path : given.device_nodes) {
    v1beta1::AllocateResponse::DeviceNode& node = *container.add_device_nodes();
    node.set_host_path(path);
    node.set_container_path(path);
    node.set_permissions("rw");
  }
  for (const Mount& mount : given.mounts) {
    v1beta1::AllocateResponse::Mount& added = *container.add_mounts();
    added.set_host_path(mount.host_path);
    added.set_container_path(mount.container_path);
    added.set_read_only(mount.read_only);
  }
}

}  // namespace

ExtendedResource::ExtendedResource(std::string type, const Options& options,
                                   const PodLeases& leases)
    : type_(std::move(type)),
      leases_(leases),
      server_(
          options.kubelet_dir / "device-plugins" / absl::StrCat(kDriverName, "-", type_, ".sock"),
          *this) {}

absl::Status ExtendedResource::Offer(std::span<const Slice> slices) {
  {
    const MutexLock lock(mutex_);
    slices_.assign(slices.begin(), slices.end());
    std::erase_if(slices_, [&](const Slice& slice) { return TypeOf(*slice.device) != type_; });
    changed_.NotifyAll();
    if (watchers_ > 0) rounds_until_registering_ = kRoundsToWatch;
  }
  if (!server_.serving()) rounds_until_registering_ = 0;
  if (rounds_until_registering_-- > 0) return absl::OkStatus();
  RETURN_IF_ERROR(server_.Serve());
  RETURN_IF_ERROR(Register());
  rounds_until_registering_ = kRoundsToWatch;
  return absl::OkStatus();
}

absl::Status ExtendedResource::Register() {
  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(server_.path().filename());
  request.set_resource_name(absl::StrCat(kDriverName, "/", type_));
  request.mutable_options()->set_get_preferred_allocation_available(true);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kKubeletPatience);
  v1beta1::Empty response;
  const grpc::Status status = v1beta1::Registration::NewStub(
                                  ConnectToKubelet(server_.path().parent_path() / "kubelet.sock"))
                                  ->Register(&context, request, &response);
  if (!status.ok())
    return absl::UnavailableError("can't register with the kubelet: " + status.error_message());
  spdlog::info("registered {} with the kubelet", request.resource_name());
  return absl::OkStatus();
}

grpc::Status ExtendedResource::GetDevicePluginOptions(grpc::ServerContext* /*context*/,
                                                      const v1beta1::Empty* /*request*/,
                                                      v1beta1::DevicePluginOptions* response) {
  response->set_get_preferred_allocation_available(true);
  return grpc::Status::OK;
}

v1beta1::ListAndWatchResponse ExtendedResource::Listing() const {
  v1beta1::ListAndWatchResponse listing;
  for (const Slice& slice : slices_) {
    v1beta1::ListAndWatchResponse::Device& device = *listing.add_devices();
    device.set_id(slice.name);
    device.set_health(slice.offered ? "Healthy" : "Unhealthy");
    if (slice.device->has_numa_node())
      device.mutable_topology()->add_nodes()->set_id(slice.device->numa_node());
  }
  return listing;
}

grpc::Status ExtendedResource::ListAndWatch(
    grpc::ServerContext* context, const v1beta1::Empty* /*request*/,
    grpc::ServerWriter<v1beta1::ListAndWatchResponse>* writer) {
  // Nothing wakes this when its call is cancelled.
  constexpr std::chrono::milliseconds kGlance(250);
  std::optional<std::string> sent;
  const MutexLock lock(mutex_);
  ++watchers_;
  while (!context->IsCancelled()) {
    const v1beta1::ListAndWatchResponse listing = Listing();
    if (const std::string bytes = listing.SerializeAsString();
        std::exchange(sent, bytes) == bytes) {
      changed_.WaitUntil(mutex_, std::chrono::steady_clock::now() + kGlance);
      continue;
    }
    mutex_.Unlock();
    writer->Write(listing);
    mutex_.Lock();
  }
  --watchers_;
  return grpc::Status::CANCELLED;
}

grpc::Status ExtendedResource::GetPreferredAllocation(
    grpc::ServerContext* /*context*/, const v1beta1::PreferredAllocationRequest* request,
    v1beta1::PreferredAllocationResponse* response) {
  const MutexLock lock(mutex_);
  for (const auto& container : request->containers()) {
    const Names chosen = Pack(NamesIn(container.available_ids()), NamesIn(container.required_ids()),
                              std::max(0, container.count()), slices_);
    response->add_containers()->mutable_ids()->Add(chosen.begin(), chosen.end());
  }
  return grpc::Status::OK;
}

grpc::Status ExtendedResource::Allocate(grpc::ServerContext* /*context*/,
                                        const v1beta1::AllocateRequest* request,
                                        v1beta1::AllocateResponse* response) {
  for (const v1beta1::DeviceIds& container : request->containers()) {
    const absl::StatusOr<Furnishings> given = Provide(NamesIn(container.ids()));
    if (!given.ok()) {
      const std::string cause = Printable(given.status().message());
      spdlog::warn("can't allocate slices: {}", cause);
      return {static_cast<grpc::StatusCode>(given.status().code()), cause};
    }
    Fill(*given, *response->add_containers());
  }
  return grpc::Status::OK;
}

absl::StatusOr<Furnishings> ExtendedResource::Provide(const Names& slices) {
  const MutexLock lock(allocating_);
  ASSIGN_OR_RETURN(const PodLeases::Survey survey, leases_.Look());
  ASSIGN_OR_RETURN(SliceRequest request, RequestFor(slices, survey.slices));
  for (const v1::Lease& earlier : survey.leases) {
    const Names held = SlicesOf(earlier);
    if (held == slices && IsBeingAdmitted(earlier)) return leases_.Furnish(earlier);
    if (std::ranges::find_first_of(held, slices) == held.end()) continue;
    RETURN_IF_ERROR(
        leases_.Release(earlier, "the kubelet has given its slices to another container"));
  }
  ASSIGN_OR_RETURN(const v1::Lease lease, leases_.Acquire(std::move(request), {}));
  return leases_.Furnish(lease);
}

}  // namespace devbroker::kube
