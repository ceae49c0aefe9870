#include "server/rpc/to_api.h"

#include <google/protobuf/util/time_util.h>

#include "base/error.h"
#include "server/health/warden.h"
#include "server/selection/isolation.h"
#include "server/selection/selector.h"

namespace devbroker::server {
namespace {

using google::protobuf::util::TimeUtil;

// The core's enumerations are converted by number.
template <typename Core, typename Api>
constexpr bool SameNumber(Core core, Api api) {
  return static_cast<int>(core) == api;
}
static_assert(SameNumber(hal::DeviceType::kAccelerator, v1::DEVICE_TYPE_ACCELERATOR));
static_assert(SameNumber(hal::Enforcement::kExclusive, v1::ENFORCEMENT_EXCLUSIVE));
static_assert(SameNumber(hal::DataType::kComplex128, v1::DATA_TYPE_COMPLEX128));
static_assert(SameNumber(hal::AffinityDomain::kL1Cache, v1::AFFINITY_DOMAIN_L1_CACHE));
static_assert(SameNumber(DriverState::kFailed, v1::DRIVER_STATE_FAILED));
static_assert(SameNumber(Purpose::kJob, v1::PURPOSE_JOB));
static_assert(SameNumber(LeaseState::kEnded, v1::LEASE_STATE_ENDED));
static_assert(SameNumber(LeaseUse::kProgram, v1::LEASE_USE_PROGRAM));
static_assert(SameNumber(MpsState::kFailed, v1::MPS_STATE_FAILED));
static_assert(SameNumber(EndReason::kDrained, v1::END_REASON_DRAINED));
static_assert(SameNumber(LeaseEvent::Kind::kDeviceRecovered,
                         v1::LeaseEvent::KIND_DEVICE_RECOVERED));
static_assert(SameNumber(DeviceHealth::State::kQuarantined, v1::DEVICE_STATE_QUARANTINED));
static_assert(SameNumber(Role::kAdmin, v1::ROLE_ADMIN));
static_assert(SameNumber(Credential::kNone, v1::CREDENTIAL_NONE));
static_assert(SameNumber(JobState::kCancelled, v1::JOB_STATE_CANCELLED));

google::protobuf::Timestamp ToApi(absl::Time time) {
  return TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(time));
}

google::protobuf::Duration ToApi(absl::Duration duration) {
  return TimeUtil::NanosecondsToDuration(absl::ToInt64Nanoseconds(duration));
}

v1::Isolation ToApi(Isolation isolation) {
  v1::Isolation out;
  out.set_compute(static_cast<v1::Enforcement>(isolation.compute));
  out.set_memory(static_cast<v1::Enforcement>(isolation.memory));
  return out;
}

v1::Splitting ToApi(const Splitting& splitting) {
  v1::Splitting out;
  out.set_max_sub_devices(splitting.max_children);
  if (splitting.max_children > 0) {
    out.add_modes(v1::SPLIT_MODE_EQUALLY);
    out.add_modes(v1::SPLIT_MODE_BY_COUNTS);
  }
  if (!splitting.domains.empty()) out.add_modes(v1::SPLIT_MODE_BY_AFFINITY_DOMAIN);
  for (const auto& [domain] : splitting.domains) {
    out.add_affinity_domains(domain ? static_cast<v1::AffinityDomain>(*domain)
                                    : v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE);
  }
  return out;
}

v1::Error ToApi(const absl::Status& status) {
  v1::Error out;
  out.set_code(status.raw_code());
  out.set_reason(ReasonOf(status));
  out.set_message(std::string(status.message()));
  for (const auto& [key, value] : DetailsOf(status)) (*out.mutable_metadata())[key] = value;
  return out;
}

template <typename Values, typename Field>
void Fill(const Values& values, Field* field) {
  field->Add(values.begin(), values.end());
}

v1::ProgramSettings ToApi(const ProgramSettings& settings) {
  v1::ProgramSettings out;
  for (const auto& [name, value] : settings.environment) (*out.mutable_environment())[name] = value;
  Fill(settings.unset_environment, out.mutable_unset_environment());
  Fill(settings.cpus, out.mutable_cpus());
  out.set_host_memory_bytes(settings.host_memory_bytes);
  Fill(settings.device_nodes, out.mutable_device_nodes());
  Fill(settings.mounts, out.mutable_mounts());
  Fill(settings.advice, out.mutable_advice());
  return out;
}

// Drops the last candidates of a decision that no message could hold, and says so. Otherwise one
// such decision would stop everyone's listing and following at its id.
void CutToFit(v1::Decision& decision) {
  size_t bytes = decision.ByteSizeLong();
  if (bytes <= kMaxMessageBytes) return;
  auto& candidates = *decision.mutable_candidates();
  const int all = candidates.size();
  int kept = all;
  while (bytes > kMaxMessageBytes && kept > 0) bytes -= candidates[--kept].ByteSizeLong() + 2;
  candidates.DeleteSubrange(kept, all - kept);
  absl::StrAppend(decision.mutable_explanation(), decision.explanation().empty() ? "" : "; ",
                  "only the first ", kept, " of ", all, " candidates fit in a message");
}

}  // namespace

v1::Device ToApi(const Device& device, const Resources& free, const DeviceHealth& health) {
  const hal::DeviceInfo& info = device.info;
  v1::Device out;
  out.set_id(device.id);
  out.set_index(device.index);
  out.set_backend(device.backend);
  out.set_type(static_cast<v1::DeviceType>(info.type));
  out.set_name(info.name);
  out.set_vendor(info.vendor);
  out.set_platform(info.platform);
  out.set_hardware_id(info.hardware_id);
  out.set_uuid(info.uuid);
  out.set_pci_address(info.pci_address);
  out.set_state(static_cast<v1::DeviceState>(health.state));
  out.set_state_reason(health.reason);
  out.set_units(device.units());
  out.set_free_units(free.units.size());
  out.set_memory_bytes(info.memory_bytes);
  out.set_leasable_memory_bytes(device.leasable_memory);
  out.set_free_memory_bytes(free.memory);
  *out.mutable_isolation() = ToApi(device.isolation);
  // The only share that a single unit has is all of it.
  *out.mutable_program_isolation() =
      ToApi(IsolationOf(LeaseUse::kProgram, device, /*whole=*/device.root().units() == 1));
  out.set_mps(static_cast<v1::MpsState>(device.mps.state));
  out.set_mps_reason(device.mps.reason);
  out.set_for_kubernetes(device.for_kubernetes);
  out.set_default_score(ScoreOf(DefaultSelector(), device));
  out.set_clock_mhz(info.clock_mhz);
  out.set_compute_capability(info.compute_capability);
  out.set_compute_units(info.compute_units);
  Fill(info.max_grid_size, out.mutable_max_grid_size());
  Fill(info.max_work_item_sizes, out.mutable_max_work_item_sizes());
  out.set_max_work_group_size(info.max_work_group_size);
  out.set_shared_memory_bytes(info.shared_memory_bytes);
  out.set_warp_size(info.warp_size);
  if (info.numa_node) out.set_numa_node(*info.numa_node);
  Fill(info.aspects, out.mutable_aspects());
  out.set_has_kernels(info.has_kernels);
  out.set_simulated(device.simulated());
  Fill(device.unit_ids, out.mutable_unit_ids());
  *out.mutable_splitting() = ToApi(SplittingOf(device.root().info.units, device.unit_ids));
  return out;
}

v1::Driver ToApi(const DriverListing& driver) {
  v1::Driver out;
  out.set_name(driver.backend);
  out.set_available(driver.state == DriverState::kAvailable);
  out.set_reason(driver.reason);
  out.set_state(static_cast<v1::DriverState>(driver.state));
  out.set_runtime_version(driver.runtime_version);
  Fill(driver.unreadable, out.mutable_unreadable());
  return out;
}

v1::Decision ToApi(const Decision& decision) {
  v1::Decision out;
  out.set_id(decision.id);
  *out.mutable_time() = ToApi(decision.time);
  out.set_owner(decision.owner);
  out.set_purpose(static_cast<v1::Purpose>(decision.purpose));
  out.set_request(decision.request);
  out.set_outcome(decision.selected.empty() ? v1::OUTCOME_REFUSED : v1::OUTCOME_SELECTED);
  out.set_selected(decision.selected);
  out.set_score(decision.score);
  out.set_explanation(decision.explanation);
  out.set_lease_id(decision.lease_id);
  out.set_simulated(decision.simulated);
  for (const Candidate& candidate : decision.candidates) {
    v1::Candidate& added = *out.add_candidates();
    added.set_device(candidate.device);
    added.set_score(candidate.score);
    added.set_reason(candidate.reason);
    for (const auto& [name, points] : candidate.terms) {
      v1::ScoreTerm& term = *added.add_terms();
      term.set_name(name);
      term.set_points(points);
    }
  }
  CutToFit(out);
  return out;
}

v1::Caller ToApi(const Visitor& visitor) {
  v1::Caller out;
  out.set_name(visitor.name);
  out.set_role(static_cast<v1::Role>(visitor.role));
  out.set_credential(static_cast<v1::Credential>(visitor.credential));
  out.set_token_id(visitor.token_id);
  out.set_lease_id(visitor.only_lease);
  out.set_max_priority(visitor.max_priority);
  out.set_sees_all(visitor.sees_all);
  return out;
}

v1::Token ToApi(const TokenRecord& token) {
  v1::Token out;
  out.set_id(token.id);
  out.set_owner(token.owner);
  out.set_role(static_cast<v1::Role>(token.role));
  out.set_lease_id(token.lease_id);
  if (token.expire_time) *out.mutable_expire_time() = ToApi(*token.expire_time);
  out.set_description(token.description);
  *out.mutable_create_time() = ToApi(token.create_time);
  out.set_creator(token.creator);
  return out;
}

v1::AdminAction ToApi(const AdminAction& action) {
  v1::AdminAction out;
  out.set_id(action.id);
  *out.mutable_time() = ToApi(action.time);
  out.set_admin(action.admin);
  out.set_credential(static_cast<v1::Credential>(action.credential));
  out.set_token_id(action.token_id);
  out.set_action(action.action);
  out.set_target(action.target);
  out.set_detail(action.detail);
  return out;
}

v1::Lease ToApi(const Lease& lease) {
  const LeaseRecord& record = lease.record;
  v1::Lease out;
  out.set_id(record.id);
  out.set_owner(record.owner);
  out.set_state(static_cast<v1::LeaseState>(lease.state));
  out.set_fencing_token(record.fencing_token);
  if (record.ttl) *out.mutable_ttl() = ToApi(*record.ttl);
  *out.mutable_create_time() = ToApi(record.create_time);
  if (lease.expire_time) *out.mutable_expire_time() = ToApi(*lease.expire_time);
  if (record.end) {
    *out.mutable_end_time() = ToApi(record.end->time);
    out.set_end_reason(static_cast<v1::EndReason>(record.end->reason));
  }
  out.mutable_labels()->insert(record.labels.begin(), record.labels.end());
  out.set_request_id(record.request_id);
  out.set_use(static_cast<v1::LeaseUse>(record.use));
  if (lease.program != nullptr) *out.mutable_program_settings() = ToApi(*lease.program);
  if (lease.last_use_time) *out.mutable_last_use_time() = ToApi(*lease.last_use_time);
  out.set_simulated(lease.simulated);
  out.set_priority(record.priority);
  out.set_preemptible(record.preemptible);
  if (lease.lifetime_end_time) *out.mutable_lifetime_end_time() = ToApi(*lease.lifetime_end_time);
  for (const Notice& notice : lease.notices) {
    v1::LeaseNotice& added = *out.add_notices();
    added.set_reason(static_cast<v1::EndReason>(notice.reason));
    added.set_message(notice.message);
    if (notice.deadline) *added.mutable_deadline() = ToApi(*notice.deadline);
  }
  for (const PartitionRecord& partition : record.partitions) {
    v1::Partition& added = *out.add_partitions();
    added.set_device(partition.device);
    Fill(partition.resources.units, added.mutable_units());
    added.set_memory_bytes(partition.resources.memory);
    *added.mutable_isolation() = ToApi(partition.isolation);
    added.set_decision_id(partition.decision_id);
  }
  return out;
}

v1::PlaceInLine ToApi(const PlaceInLine& place) {
  v1::PlaceInLine out;
  out.set_position(place.position);
  *out.mutable_decision() = ToApi(place.decision);
  return out;
}

v1::Waiter ToApi(const Waiter& waiter) {
  v1::Waiter out;
  out.set_position(waiter.position);
  out.set_owner(waiter.owner);
  out.set_priority(waiter.priority);
  *out.mutable_arrival_time() = ToApi(waiter.arrival);
  out.set_request(waiter.request);
  out.set_reason(waiter.reason);
  out.mutable_labels()->insert(waiter.labels.begin(), waiter.labels.end());
  return out;
}

v1::LeaseEvent ToApi(const LeaseEvent& event) {
  v1::LeaseEvent out;
  out.set_kind(static_cast<v1::LeaseEvent::Kind>(event.kind));
  *out.mutable_lease() = ToApi(event.lease);
  out.set_message(event.message);
  if (event.deadline) *out.mutable_deadline() = ToApi(*event.deadline);
  return out;
}

v1::Buffer ToApi(const BufferInfo& buffer) {
  v1::Buffer out;
  out.set_id(buffer.id);
  out.set_lease_id(buffer.lease_id);
  out.set_partition(buffer.partition);
  out.mutable_spec()->set_data_type(static_cast<v1::DataType>(buffer.spec.type()));
  Fill(buffer.spec.shape(), out.mutable_spec()->mutable_shape());
  out.set_size_bytes(buffer.spec.bytes());
  return out;
}

v1::SubDevice ToApi(const SubDevice& sub_device) {
  v1::SubDevice out;
  out.set_id(sub_device.id);
  if (sub_device.parent_id) out.set_parent_id(*sub_device.parent_id);
  out.set_partition(sub_device.partition);
  Fill(sub_device.units, out.mutable_units());
  *out.mutable_splitting() = ToApi(sub_device.splitting);
  return out;
}

v1::Context ToApi(const ContextInfo& context) {
  v1::Context out;
  out.set_id(context.id);
  out.set_partition(context.partition);
  for (const ContextInfo::Member& member : context.members) out.add_members(member.sub_device_id);
  return out;
}

v1::DriverCall ToApi(const TracedCall& call) {
  v1::DriverCall out;
  out.set_number(call.number);
  *out.mutable_time() = ToApi(call.time);
  out.set_call(call.name);
  out.set_partition(call.partition);
  out.set_context_id(call.context_id);
  out.set_sub_device_id(call.sub_device_id);
  out.set_job_id(call.job_id);
  out.set_buffer_id(call.buffer_id);
  out.set_size_bytes(call.bytes);
  out.set_between_contexts(call.between_contexts);
  out.set_detail(call.detail);
  out.set_repeats(call.repeats);
  return out;
}

v1::NonzeroResult ToApi(const NonzeroSummary& summary) {
  v1::NonzeroResult out;
  out.set_count(summary.count);
  out.add_shape(summary.count);
  out.add_shape(summary.rank);
  out.set_size_bytes(summary.bytes());
  out.set_dry_run(summary.dry_run);
  return out;
}

v1::Job ToApi(const JobReport& job) {
  v1::Job out;
  out.set_id(job.id);
  out.set_state(static_cast<v1::JobState>(job.state));
  out.set_lease_id(job.queue.lease_id);
  out.set_device(job.device);
  out.set_simulated(job.simulated);
  out.set_decision_id(job.decision_id);
  *out.mutable_queue_time() = ToApi(job.queue_time);
  *out.mutable_device_time() = ToApi(job.device_time);
  if (job.ended() && !job.id.empty()) *out.mutable_finish_time() = ToApi(job.finish_time);
  if (!job.error.ok()) *out.mutable_error() = ToApi(job.error);
  if (job.nonzero) {
    *out.mutable_nonzero() = ToApi(*job.nonzero);
    if (job.buffer) *out.mutable_nonzero()->mutable_buffer() = ToApi(*job.buffer);
  }
  return out;
}

v1::SynchronizeResponse ToApi(const Synchronized& synchronized) {
  v1::SynchronizeResponse out;
  out.set_device(synchronized.device);
  out.set_simulated(synchronized.simulated);
  *out.mutable_finish_time() = ToApi(synchronized.finish_time);
  *out.mutable_queue_time() = ToApi(synchronized.waited);
  return out;
}

}  // namespace devbroker::server
