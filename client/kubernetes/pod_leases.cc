#include "client/kubernetes/pod_leases.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

constexpr const char* kModeLabel = "kubernetes.mode";
constexpr const char* kTokenFolderInContainers = "/run/devbroker/tokens";

absl::Status UnlessEnded(const absl::Status& status) {
  const bool ended =
      HasReason(status, reason::kLeaseEnded) || HasReason(status, reason::kLeaseNotFound);
  return ended ? absl::OkStatus() : status;
}

void ApplySettings(const v1::Lease& lease, Furnishings& given) {
  const v1::ProgramSettings& settings = lease.program_settings();
  given.environment.insert(settings.environment().begin(), settings.environment().end());
  // NVIDIA's container runtime reads this, and its images set it to "all".
  if (const auto cards = given.environment.find("CUDA_VISIBLE_DEVICES");
      cards != given.environment.end()) {
    given.environment["NVIDIA_VISIBLE_DEVICES"] = cards->second.empty() ? "void" : cards->second;
  }
  if (lease.simulated()) return;  // Its nodes and folders are made up.
  given.device_nodes.assign(settings.device_nodes().begin(), settings.device_nodes().end());
  for (const std::string& folder : settings.mounts()) {
    given.mounts.push_back({folder, folder, /*read_only=*/false});
  }
}

}  // namespace

std::string LabelOf(const v1::Lease& lease, const std::string& key) {
  const auto found = lease.labels().find(key);
  return found == lease.labels().end() ? "" : found->second;
}

PodLeases::PodLeases(const Options& options, Client client, std::string owner)
    : options_(&options), client_(std::move(client)), owner_(std::move(owner)) {}

absl::StatusOr<PodLeases> PodLeases::Connect(const Options& options, absl::Duration patience) {
  ASSIGN_OR_RETURN(Client client, Client::Connect(options.server, {.retry_timeout = patience}));
  ASSIGN_OR_RETURN(const v1::Caller caller, client.WhoAmI());
  if (caller.role() == v1::ROLE_ADMIN) return PodLeases(options, std::move(client), caller.name());
  return Error(reason::kNotAllowed, "the plugin must be an admin of the daemon, and ",
               Quote(caller.name()), " is not; run it as root, or add it to access.admins");
}

absl::StatusOr<PodLeases::Survey> PodLeases::Look() const {
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, client_.Devices());
  ASSIGN_OR_RETURN(std::vector<v1::Lease> holders, client_.Holders());
  Survey survey;
  std::vector<v1::Lease> others;
  for (v1::Lease& lease : holders) {
    // Anyone can write a label, so it counts only on the plugin's own user's leases.
    const bool own = lease.owner() == owner_ && LabelOf(lease, kModeLabel) == options_->mode;
    (own ? survey.leases : others).push_back(std::move(lease));
  }
  survey.slices = CutSlices(inventory, options_->slices, survey.leases, others);
  std::erase_if(survey.leases,
                [](const v1::Lease& lease) { return lease.state() != v1::LEASE_STATE_ACTIVE; });
  return survey;
}

absl::StatusOr<v1::Lease> PodLeases::Acquire(SliceRequest request, const Labels& labels) const {
  LeaseOptions wanted{.ttl = kNoTtl, .labels = std::move(request.labels), .use = request.use};
  wanted.labels.insert(labels.begin(), labels.end());
  wanted.labels[kModeLabel] = options_->mode;
  ASSIGN_OR_RETURN(v1::Lease lease, client_.AcquireDetached(request.parts, wanted));
  spdlog::info("acquired {} for {}", lease.id(), absl::StrJoin(SlicesOf(lease), ", "));
  return lease;
}

absl::StatusOr<Furnishings> PodLeases::Furnish(const v1::Lease& lease) const {
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse token,
                   client_.CreateToken({.lease_id = lease.id(), .description = "a container"}));
  Furnishings given;
  // The kubelet decides where a pod's own threads run, so slices of the CPU alone set nothing.
  if (lease.use() == v1::LEASE_USE_PROGRAM) ApplySettings(lease, given);
  const std::filesystem::path& socket = options_->token_socket;
  given.environment["DEVBROKER_SERVER"] =
      absl::StrCat("unix:", kTokenFolderInContainers, "/", socket.filename().string());
  given.environment["DEVBROKER_LEASE"] = lease.id();
  given.environment["DEVBROKER_TOKEN"] = token.secret();
  // The folder outlasts a restart of the daemon, which the socket does not.
  given.mounts.push_back({socket.parent_path(), kTokenFolderInContainers});
  given.mounts.insert(given.mounts.end(), options_->mounts.begin(), options_->mounts.end());
  return given;
}

absl::Status PodLeases::Label(const v1::Lease& lease, const Labels& labels) const {
  const auto has = [&](const auto& label) { return LabelOf(lease, label.first) == label.second; };
  if (std::ranges::all_of(labels, has)) return absl::OkStatus();
  return UnlessEnded(client_.ChangeLabels(lease.id(), {.set = labels}).status());
}

absl::Status PodLeases::Release(const v1::Lease& lease, absl::string_view why) const {
  const absl::Status status = client_.ReleaseLease(lease.id()).status();
  if (status.ok()) spdlog::info("released {}: {}", lease.id(), std::string(why));
  return UnlessEnded(status);
}

}  // namespace devbroker::kube
