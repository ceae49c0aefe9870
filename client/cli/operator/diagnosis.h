// Judges what `doctor` has gathered. These functions look at nothing but their arguments.

#ifndef DEVBROKER_CLIENT_CLI_OPERATOR_DIAGNOSIS_H_
#define DEVBROKER_CLIENT_CLI_OPERATOR_DIAGNOSIS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cli/operator/finding.h"
#include "client/cli/operator/pci_cards.h"
#include "client/cli/run/cgroup.h"
#include "devbroker/v1/device.pb.h"
#include "devbroker/v1/lease.pb.h"
#include "devbroker/v1/version.pb.h"

namespace devbroker::cli {

Finding JudgeVersion(const v1::GetVersionResponse& daemon, const v1::GetVersionResponse& client);

// The drivers, the devices and MPS. `cards` are those of the daemon's machine, where known.
Findings JudgeInventory(const v1::ListDevicesResponse& inventory,
                        const std::vector<PciCard>& cards);

// Those of `holders` that have kept their units for long past their end.
Findings JudgeEndings(const std::vector<v1::Lease>& holders, absl::Time now);

// As much as can be said of the drivers with no daemon.
Findings JudgeCards(const std::vector<PciCard>& cards);

Finding JudgeCgroup(const absl::StatusOr<DelegatedCgroup>& cgroup);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_OPERATOR_DIAGNOSIS_H_
