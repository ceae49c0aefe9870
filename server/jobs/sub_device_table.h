#ifndef DEVBROKER_SERVER_JOBS_SUB_DEVICE_TABLE_H_
#define DEVBROKER_SERVER_JOBS_SUB_DEVICE_TABLE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/inventory/split.h"
#include "server/jobs/call_trace.h"

namespace devbroker::server {

// A part of a leased partition, or with an empty id, the partition itself.
struct SubDevice {
  std::string id;
  std::optional<std::string> parent_id;
  uint32_t partition = 0;
  hal::UnitSet units;
  Splitting splitting;
  uint32_t depth = 0;
};

// The sub-devices that a holder has made of one partition. They are only names for sets of units:
// a driver first hears of one as a member of a context. Thread-safe.
class SubDeviceTable {
 public:
  SubDeviceTable(Topology topology, uint32_t partition, const hal::UnitSet& units,
                 CallTrace& trace);

  absl::StatusOr<SubDevice> Find(const std::string& id) const;

  // Makes new children, unless `request_id` has made some that all still exist.
  absl::StatusOr<std::vector<SubDevice>> Split(const std::string& parent_id, const SplitRule& rule,
                                               const std::string& request_id);

  absl::Status Remove(const std::string& id);

 private:
  struct Entry {
    SubDevice sub_device;
    std::string request_id;
  };

  const Topology topology_;
  const SubDevice root_;
  CallTrace& trace_;
  mutable Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::vector<std::string>> ids_by_request_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_SUB_DEVICE_TABLE_H_
