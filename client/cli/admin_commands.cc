// `device cordon`, `uncordon` and `drain`.

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/cancellation.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/lease_text.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

absl::Status PrintState(const v1::Device& device, const Arguments& arguments, Console& console) {
  if (arguments.json) return console.Print(Json::Of(device).Text());
  const std::string& why = device.state_reason();
  return console.Print(absl::StrCat(Printable(device.id()), " is ", Word(device.state()),
                                    why.empty() ? "" : " (" + Printable(why) + ")", ".\n"));
}

std::string HoldersText(const v1::DrainDeviceResponse& holders, const Arguments& arguments) {
  const std::string& device = *arguments.device;
  if (arguments.json) return Json::Of(holders).Set("device", Json::String(device)).Line();
  if (holders.remaining() == 0) {
    return absl::StrCat(Printable(device), " has no leases left. To open it again, run ",
                        "'devbroker device uncordon ", Printable(device), "'.\n");
  }
  return absl::StrCat(
      Printable(device), " is cordoned. Waiting for ", Plural(holders.remaining(), "lease"), ":\n",
      LeaseTable({holders.leases().begin(), holders.leases().end()}, absl::Now()), "\n");
}

}  // namespace

absl::Status RunDeviceCordon(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::Device device, client.Cordon(*arguments.device, arguments.reason));
  return PrintState(device, arguments, console);
}

absl::Status RunDeviceUncordon(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::Device device, client.Uncordon(*arguments.device));
  return PrintState(device, arguments, console);
}

absl::Status RunDeviceDrain(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments, kRestartPatience));
  Cancellation cancellation;
  RETURN_IF_ERROR(cancellation.Catch());
  bool begun = false;
  absl::Status printed;
  const DrainOptions options{
      .reason = arguments.reason,
      .deadline = arguments.force ? absl::ZeroDuration() : arguments.deadline,
      .stop = cancellation.token(),
      .on_holders = [&](const v1::DrainDeviceResponse& holders) {
        begun = true;
        if (printed.ok()) printed = console.Print(HoldersText(holders, arguments));
      }};
  const absl::Status drained = client.Drain(*arguments.device, options);
  if (!drained.ok() && cancellation.requested()) {
    const std::string device = Printable(*arguments.device);
    Console::Note(
        absl::StrCat("Stopped waiting. ", device, begun ? " stays" : " may be", " cordoned",
                     options.deadline ? ", and its leases still end at the deadline" : "",
                     "; 'devbroker device uncordon ", device, "' calls the drain off.\n"));
    cancellation.Die();
  }
  return drained.ok() ? printed : drained;
}

}  // namespace devbroker::cli
