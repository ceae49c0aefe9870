#ifndef DEVBROKER_SERVER_JOBS_PARTITION_H_
#define DEVBROKER_SERVER_JOBS_PARTITION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/strand.h"
#include "server/jobs/budget.h"
#include "server/jobs/context_table.h"
#include "server/jobs/schedule.h"
#include "server/jobs/site.h"
#include "server/jobs/sub_device_table.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// A leased partition at work: its budget, its sub-devices, its contexts and their queues.
// Thread-safe, except where noted.
class Partition : public std::enable_shared_from_this<Partition> {
 public:
  Partition(Lessor& lessor, Strand& strand, std::string lease_id, uint32_t index,
            const Device& device, const Resources& resources, std::shared_ptr<CallTrace> trace);

  const std::string& lease_id() const { return lease_id_; }
  const Device& device() const { return device_; }
  Budget& budget() { return budget_; }
  SubDeviceTable& sub_devices() { return sub_devices_; }
  ContextTable& contexts() { return contexts_; }

  // Answers once the driver has made the context.
  void CreateContext(const std::vector<std::string>& member_ids, const std::string& request_id,
                     Callback<ContextInfo> created);

  // The rest is for the jobs' strand.

  Schedule& schedule() { return schedule_; }

  // Site::Enter() for a member's queue. Fails unless the lease is still active.
  void Enter(std::shared_ptr<Context> context, uint32_t member, Callback<Claim> claimed);

  // Aborts every task, then closes every context, then calls `closed` on any thread.
  void Close(const absl::Status& cause, std::function<void()> closed);

 private:
  absl::StatusOr<std::shared_ptr<Context>> AddContext(const std::vector<std::string>& member_ids,
                                                      const std::string& request_id);

  Lessor& lessor_;
  Strand& strand_;
  const std::string lease_id_;
  const Device& device_;
  const std::shared_ptr<CallTrace> trace_;
  Budget budget_;
  SubDeviceTable sub_devices_;
  ContextTable contexts_;
  Schedule schedule_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_PARTITION_H_
