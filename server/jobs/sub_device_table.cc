#include "server/jobs/sub_device_table.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxSubDevices = 4096;
constexpr uint32_t kMaxDepth = 16;
constexpr size_t kMaxTracedRuleBytes = 200;

absl::Status NotFound(const std::string& id, uint32_t partition) {
  return Error(reason::kSubDeviceNotFound, "partition ", partition,
               " of the lease has no sub-device ", Quote(id),
               "; it is another partition's, was deleted, or was lost when the daemon restarted");
}

}  // namespace

SubDeviceTable::SubDeviceTable(Topology topology, uint32_t partition, const hal::UnitSet& units,
                               CallTrace& trace)
    : topology_(topology),
      root_{.partition = partition, .units = units, .splitting = SplittingOf(topology, units)},
      trace_(trace) {}

absl::StatusOr<SubDevice> SubDeviceTable::Find(const std::string& id) const {
  if (id.empty()) return root_;
  const MutexLock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return NotFound(id, root_.partition);
  return found->second.sub_device;
}

absl::StatusOr<std::vector<SubDevice>> SubDeviceTable::Split(const std::string& parent_id,
                                                             const SplitRule& rule,
                                                             const std::string& request_id) {
  ASSIGN_OR_RETURN(const SubDevice parent, Find(parent_id));
  if (parent.depth == kMaxDepth) {
    return Error(reason::kLimitExceeded, "sub-devices can be nested at most ", kMaxDepth,
                 " deep; split one that is nearer to the partition");
  }
  ASSIGN_OR_RETURN(const std::vector<hal::UnitSet> parts,
                   server::Split(topology_, parent.units, rule));
  std::vector<SubDevice> children;
  const MutexLock lock(mutex_);
  if (const auto earlier = ids_by_request_.find(request_id); earlier != ids_by_request_.end()) {
    for (const std::string& id : earlier->second) children.push_back(entries_.at(id).sub_device);
    if (children.front().parent_id == parent_id &&
        std::ranges::equal(children, parts, {}, &SubDevice::units)) {
      return children;
    }
    return Error(reason::kBadRequest, "the request id ", Quote(request_id),
                 " is that of another split; use a new one");
  }
  if (entries_.size() + parts.size() > kMaxSubDevices) {
    return Error(reason::kLimitExceeded, "a partition can have at most ", kMaxSubDevices,
                 " sub-devices, and this one has ", entries_.size(), "; delete some");
  }
  for (const hal::UnitSet& units : parts) {
    const std::string id = RandomId("subdevice");
    children.push_back(
        {id, parent_id, root_.partition, units, SplittingOf(topology_, units), parent.depth + 1});
    entries_[id] = {children.back(), request_id};
    if (!request_id.empty()) ids_by_request_[request_id].push_back(id);
  }
  trace_.Record({.name = "partition",
                 .partition = root_.partition,
                 .sub_device_id = parent_id,
                 .detail = Describe(rule).substr(0, kMaxTracedRuleBytes)});
  return children;
}

absl::Status SubDeviceTable::Remove(const std::string& id) {
  if (id.empty()) {
    return Error(reason::kBadRequest, "name a sub-device; a partition ends only with its lease");
  }
  const MutexLock lock(mutex_);
  const auto removed = entries_.extract(id);
  if (removed.empty()) return NotFound(id, root_.partition);
  const auto request = ids_by_request_.find(removed.mapped().request_id);
  if (request != ids_by_request_.end() && std::ranges::count(request->second, id) > 0) {
    ids_by_request_.erase(request);
  }
  return absl::OkStatus();
}

}  // namespace devbroker::server
