// `check`.

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/check_report.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/interruption.h"

namespace devbroker::cli {
namespace {

// A step's failure is the device's, unless the daemon or the lease went away.
absl::Status FailureIn(absl::string_view step, const CheckReport& report,
                       const absl::Status& cause) {
  if (absl::IsUnavailable(cause) || ReasonOf(cause).starts_with("LEASE_")) return cause;
  std::map<std::string, std::string> details = DetailsOf(cause);
  details["device"] = report.device;
  details["cause"] = ReasonOf(cause);
  return MakeError(
      kCheckFailed,
      absl::StrCat(Printable(report.device), " failed the check in ", step, ": ", cause.message()),
      details);
}

absl::StatusOr<CheckReport> Examine(const Client& client, const Lease& lease,
                                    const Arguments& arguments) {
  ASSIGN_OR_RETURN(const SubDevice root, client.Root(lease));
  CheckReport report{.device = lease.description().partitions(0).device(),
                     .lease_id = lease.id(),
                     .units = root.units().size(),
                     .halving = arguments.halving,
                     .split = CanHalve(root, arguments.halving)};
  if (lease.description().simulated()) {
    return MakeError(
        kSimulated,
        absl::StrCat(Printable(report.device),
                     " is simulated: its jobs are dry runs, so a check proves nothing"),
        {{"device", report.device}});
  }
  for (const Layout layout : kLayouts) {
    if (layout != arguments.layout.value_or(layout)) continue;
    absl::StatusOr<LayoutRun> run = RunLayout(client, root, layout, arguments.halving);
    if (!run.ok()) {
      return FailureIn(absl::StrCat("the ", NameOf(layout), " layout"), report, run.status());
    }
    report.layouts.push_back(*std::move(run));
  }
  absl::StatusOr<PatternRun> pattern = RunPattern(client, root);
  if (!pattern.ok()) return FailureIn("nonzero", report, pattern.status());
  report.pattern = *std::move(pattern);
  return report;
}

// An open device if there is one; else, for an admin who has named it, a closed one.
absl::StatusOr<Lease> LeaseForCheck(const Client& client, Part part) {
  const LeaseOptions options{.labels = {{"command", "check"}}};
  absl::StatusOr<Lease> open = client.Acquire(part, options);
  const bool named = !part.device.empty() &&
                     !absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(part.device), "default");
  if (!named || ExitCodeFor(open.status()) != ExitCode::kNoDevice) return open;
  part.allow_closed_device = true;
  absl::StatusOr<Lease> closed = client.Acquire(part, options);
  return HasReason(closed.status(), reason::kNotAllowed) ? std::move(open) : std::move(closed);
}

// The lease has ended when this returns, and before a signal ends the process.
absl::StatusOr<CheckReport> LeaseAndExamine(const Client& client, const Arguments& arguments) {
  std::promise<std::optional<std::string>> granted;
  const auto release_and_die = [&client, id = granted.get_future().share()](int number) {
    if (id.get()) client.ReleaseLease(*id.get()).IgnoreError();
    DieBy(number);
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Interruption> interruption,
                   Interruption::Catch(Interruption::Causes::kSignals, release_and_die));
  const absl::StatusOr<Lease> lease = LeaseForCheck(client, arguments.part);
  granted.set_value(lease.ok() ? std::optional(lease->id()) : std::nullopt);
  RETURN_IF_ERROR(lease.status());
  return Examine(client, *lease, arguments);
}

}  // namespace

absl::Status RunCheck(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const CheckReport report, LeaseAndExamine(client, arguments));
  RETURN_IF_ERROR(console.Print(arguments.json ? ReportJson(report).Text() : ReportText(report)));
  const std::vector<std::string> problems = ProblemsOf(report);
  if (problems.empty()) return absl::OkStatus();
  return Error(kCheckFailed, Printable(report.device),
               " failed the check: ", absl::StrJoin(problems, "; "));
}

}  // namespace devbroker::cli
