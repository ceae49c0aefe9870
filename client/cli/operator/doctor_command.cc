// `doctor`.

#include <cstdlib>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cli/exit_code.h"
#include "client/cli/operator/commands.h"
#include "client/cli/operator/diagnosis.h"
#include "client/cli/operator/socket_diagnosis.h"

namespace devbroker::cli {
namespace {

// Where Client::Connect() looks.
std::vector<std::string> AddressesOf(const Arguments& arguments) {
  if (!arguments.server.empty()) return {arguments.server};
  const char* variable = std::getenv("DEVBROKER_SERVER");
  if (variable != nullptr && *variable != '\0') return {variable};
  std::vector<std::string> addresses;
  if (const auto own = UserSocket()) addresses.push_back("unix:" + own->string());
  addresses.push_back(absl::StrCat("unix:", kSystemSocket));
  return addresses;
}

void Append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

absl::Status Examine(const Client& client, Findings& findings) {
  v1::GetVersionResponse own;
  own.set_version(std::string(Version()));
  own.set_git_revision(std::string(GitRevision()));
  ASSIGN_OR_RETURN(const v1::GetVersionResponse version, client.Version());
  findings.push_back(JudgeVersion(version, own));
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, client.Devices());
  // Over TCP, the daemon's cards need not be this machine's.
  const bool local = SocketPathOf(client.address()).has_value();
  Append(findings, JudgeInventory(inventory, local ? FindPciCards() : std::vector<PciCard>()));
  const absl::StatusOr<std::vector<v1::Lease>> holders = client.Holders();
  if (HasReason(holders.status(), reason::kNotAllowed)) return absl::OkStatus();  // A viewer.
  RETURN_IF_ERROR(holders.status());
  Append(findings, JudgeEndings(*holders, absl::Now()));
  return absl::OkStatus();
}

}  // namespace

absl::Status RunDoctor(const Arguments& arguments, Console& console) {
  Findings findings;
  const absl::StatusOr<Client> client = FindDaemon(AddressesOf(arguments), findings);
  if (HasReason(client.status(), reason::kBadRequest)) return client.status();
  const absl::Status examined = client.ok() ? Examine(*client, findings) : client.status();
  if (client.ok() && !examined.ok()) {
    findings.push_back({Level::kFault, "socket", client->address(), std::string(examined.message()),
                        "See the daemon's log."});
  }
  if (!examined.ok()) Append(findings, JudgeCards(FindPciCards()));
  findings.push_back(JudgeCgroup(FindDelegatedCgroup()));

  RETURN_IF_ERROR(
      console.Print(arguments.json ? FindingsJson(findings).Text() : FindingsText(findings)));
  if (absl::IsUnavailable(examined)) {
    return absl::UnavailableError("no daemon answers, so its devices and MPS were not examined");
  }
  RETURN_IF_ERROR(examined);
  const size_t faults = CountOf(findings, Level::kFault);
  return faults == 0 ? absl::OkStatus() : Error(kCheckFailed, "found ", Plural(faults, "fault"));
}

}  // namespace devbroker::cli
