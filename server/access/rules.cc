#include "server/access/rules.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/access/access_policy.h"

namespace devbroker::server {
namespace {

using enum Role;
using enum Weight;

constexpr bool kLeaseTokensToo = true;

constexpr std::array kRules = {
    Rule{"GetVersion", kViewer, kSmall, kLeaseTokensToo},
    Rule{"GetCaller", kViewer, kSmall, kLeaseTokensToo},
    Rule{"ListDevices", kViewer, kListing, kLeaseTokensToo},
    Rule{"ListProcesses", kUser, kListing},

    Rule{"SelectDevice", kUser, kListing},
    Rule{"GetDecision", kUser, kListing},
    Rule{"ListDecisions", kUser, kListing},
    Rule{"WatchDecisions", kUser, kSmall},
    Rule{"GetUsage", kUser, kListing},

    Rule{"AcquireLease", kUser, kSmall},
    Rule{"HoldLease", kUser, kSmall},
    Rule{"ReleaseLease", kUser, kSmall},
    Rule{"UpdateLease", kUser, kSmall},
    Rule{"ListWaiters", kUser, kListing},
    Rule{"RenewLease", kUser, kRenewal, kLeaseTokensToo},
    Rule{"GetLease", kUser, kSmall, kLeaseTokensToo},
    Rule{"ListLeases", kUser, kListing, kLeaseTokensToo},
    Rule{"WatchLease", kUser, kSmall, kLeaseTokensToo},
    Rule{"OccupyLease", kUser, kSmall, kLeaseTokensToo},

    Rule{"UploadBuffer", kUser, kTensor, kLeaseTokensToo},
    Rule{"DownloadBuffer", kUser, kTensor, kLeaseTokensToo},
    Rule{"ListBuffers", kUser, kListing, kLeaseTokensToo},
    Rule{"DeleteBuffer", kUser, kSmall, kLeaseTokensToo},

    Rule{"SplitDevice", kUser, kListing, kLeaseTokensToo},
    Rule{"GetSubDevice", kUser, kSmall, kLeaseTokensToo},
    Rule{"DeleteSubDevice", kUser, kSmall, kLeaseTokensToo},
    Rule{"CreateContext", kUser, kSmall, kLeaseTokensToo},
    Rule{"DeleteContext", kUser, kSmall, kLeaseTokensToo},
    Rule{"ListDriverCalls", kUser, kListing, kLeaseTokensToo},

    Rule{"Nonzero", kUser, kTensor, kLeaseTokensToo},
    Rule{"StreamNonzero", kUser, kTensor, kLeaseTokensToo},
    Rule{"SubmitJob", kUser, kTensor, kLeaseTokensToo},
    Rule{"RunJobs", kUser, kSmall, kLeaseTokensToo},  // Each of its jobs weighs as a tensor.
    Rule{"AddScalar", kUser, kSmall, kLeaseTokensToo},
    Rule{"WaitJob", kUser, kSmall, kLeaseTokensToo},
    Rule{"GetJob", kUser, kSmall, kLeaseTokensToo},
    Rule{"CancelJob", kUser, kSmall, kLeaseTokensToo},
    Rule{"Synchronize", kUser, kSmall, kLeaseTokensToo},

    Rule{"Transfer", kUser, kTensor, kLeaseTokensToo},
    Rule{"RunLocalJobs", kUser, kSmall, kLeaseTokensToo},  // As RunJobs.

    Rule{"CreateToken", kUser, kSmall},
    Rule{"ListTokens", kUser, kListing},
    Rule{"RevokeToken", kUser, kSmall},

    Rule{"RevokeLease", kAdmin, kSmall},
    Rule{"CordonDevice", kAdmin, kSmall},
    Rule{"UncordonDevice", kAdmin, kSmall},
    Rule{"DrainDevice", kAdmin, kListing},
    Rule{"RescanDevices", kAdmin, kListing},
    Rule{"ListAdminActions", kAdmin, kListing},
};

}  // namespace

absl::StatusOr<Rule> Authorize(const Visitor& visitor, absl::string_view method) {
  const auto rule = std::ranges::find(kRules, method, &Rule::method);
  if (rule == kRules.end()) return Error(reason::kNotAllowed, "no rule allows ", method);
  if (visitor.role == kNone) {
    return Error(reason::kNotAllowed, Quote(visitor.name),
                 " has no role on this daemon; an admin can give one in the setting `access`");
  }
  if (!rule->for_lease_tokens) RETURN_IF_ERROR(CheckUnbound(visitor));
  if (visitor.role >= rule->least_role) return *rule;
  return Error(reason::kNotAllowed, method, " is for ",
               rule->least_role == kAdmin ? "admins" : "users and admins", ", and you are ",
               Quote(visitor.name), ", a ", NameOf(visitor.role));
}

}  // namespace devbroker::server
