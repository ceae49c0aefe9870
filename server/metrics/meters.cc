#include "server/metrics/meters.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

#include "base/error.h"

namespace devbroker::server::meters {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;
using Histograms = prometheus::Family<prometheus::Histogram>;
using Buckets = prometheus::Histogram::BucketBoundaries;

struct Meters {
  Meters() {
    for (const Reason& usual : {reason::kNoDevice, reason::kDevicesBusy, reason::kQuotaExceeded}) {
      refusals.Add({{"reason", std::string(usual.name)}});
    }
    for (const Reason& each :
         {reason::kUnauthenticated, reason::kNotAllowed, reason::kLimitExceeded}) {
      denials.Add({{"reason", std::string(each.name)}});
    }
  }

  Counters& Count(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Histograms& Time(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Histogram& waits =
      Time("devbroker_lease_wait_seconds", "From a request's arrival to its grant.")
          .Add({}, Buckets{0.001, 0.01, 0.1, 1, 10, 60, 600, 3600, 21600});
  Counters& ends = Count("devbroker_leases_ended_total", "Leases that have ended.");
  Counters& refusals = Count("devbroker_refusals_total",
                             "Lease requests, and jobs with no lease, that got nothing.");
  Counters& denials = Count("devbroker_denials_total",
                            "Calls turned away for their caller's identity, role or limits.");
  Counters& jobs = Count("devbroker_jobs_total", "Jobs that have ended.");
  Histograms& job_times = Time("devbroker_job_seconds", "From a job's admission to its end.");
  const Buckets job_buckets = {0.0001, 0.001, 0.01, 0.1, 1, 10, 100};
  Counters& faults =
      Count("devbroker_driver_faults_total", "Drivers that crashed, hung or lost their device.");
};

// Never destroyed, since threads may count until the process ends.
Meters& Get() {
  static Meters& meters = *new Meters;
  return meters;
}

// A driver may send any reason, but codes are few.
std::string LabelOf(const absl::Status& status) {
  if (status.ok()) return "OK";
  for (const Reason& known :
       {reason::kNoDevice, reason::kDevicesBusy, reason::kQuotaExceeded, reason::kLimitExceeded,
        reason::kNotAllowed, reason::kLeaseExpired, reason::kLeaseEnded, reason::kWrongUse,
        reason::kBufferLost, reason::kJobCancelled, reason::kOverBudget, reason::kResultTooLarge,
        reason::kNoKernels, reason::kDeviceOutOfMemory, reason::kDeviceLost,
        reason::kDeviceQuarantined, reason::kDriverError, reason::kStoreFailed,
        reason::kShuttingDown}) {
    if (status.code() == known.code && HasReason(status, known)) return std::string(known.name);
  }
  return absl::StatusCodeToString(status.code());
}

}  // namespace

void LeaseGranted(absl::Duration waited) { Get().waits.Observe(absl::ToDoubleSeconds(waited)); }

void LeaseEnded(absl::string_view reason) {
  Get().ends.Add({{"reason", std::string(reason)}}).Increment();
}

void Refused(const absl::Status& refusal) {
  Get().refusals.Add({{"reason", LabelOf(refusal)}}).Increment();
}

void Denied(const absl::Status& denial) {
  Get().denials.Add({{"reason", LabelOf(denial)}}).Increment();
}

void JobEnded(absl::string_view kind, const absl::Status& outcome, absl::Duration time) {
  Meters& meters = Get();
  meters.jobs.Add({{"kind", std::string(kind)}, {"outcome", LabelOf(outcome)}}).Increment();
  meters.job_times.Add({{"kind", std::string(kind)}}, meters.job_buckets)
      .Observe(absl::ToDoubleSeconds(time));
}

void DriverFaulted(absl::string_view device_id) {
  Get().faults.Add({{"device", std::string(device_id)}}).Increment();
}

void ExpectFaults(absl::string_view device_id) {
  Get().faults.Add({{"device", std::string(device_id)}});
}

std::shared_ptr<prometheus::Collectable> All() { return Get().registry; }

}  // namespace devbroker::server::meters
