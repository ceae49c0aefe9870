#include "client/cli/command_line.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cli/access_commands.h"
#include "client/cli/conditions.h"
#include "client/cli/flag_values.h"
#include "client/cli/grammar.h"
#include "client/cli/operator/syntax.h"

namespace devbroker::cli {
namespace {

using Words = std::span<const char* const>;

constexpr uint32_t kMaxParts = 256;

constexpr const char* kRunForm = ", as in 'devbroker run --device gpu -- python train.py'";

// The flags of `run` that say nothing of a new lease, besides kConnectionFlags.
constexpr std::array<std::string_view, 4> kPlainRunFlags = {"--json", "--lease", "--grace",
                                                            "--quiet"};

constexpr const char* kMainFooter = R"(Examples:
  devbroker devices
  devbroker run --device gpu --share 1/4 -- python train.py
  devbroker nonzero mask.npy -o hits.npy
  devbroker lease acquire --device gpu --share 1/4 --ttl 10m

Environment:
  DEVBROKER_SERVER  the daemon's address, if --server is not given
  DEVBROKER_LEASE   the lease for commands that name no lease or device
  DEVBROKER_TOKEN   a token's secret
  DEVBROKER_TOKEN_FILE, DEVBROKER_TLS_CA, DEVBROKER_TLS_CERT and
  DEVBROKER_TLS_KEY stand for the flags of those names

Exit codes:
  0  done                         3  no device can serve the request now
  1  any other failure            4  the daemon can't be reached
  2  bad arguments or input file  5  not allowed

'devbroker COMMAND --help' describes a command.)";

constexpr const char* kConditionNotes = R"(Quote a COND for the shell. It is one of:
  name~TEXT, vendor~TEXT           contains TEXT, in any case; !~ for does not
  memory>=SIZE, free_memory>=SIZE  also >, <= and <
  free_units>=N                    likewise
  numa=N                           also !=
--prefer also takes free_units:POINTS for each free unit, and memory:POINTS or
free_memory:POINTS for each GiB. A score that ends below 0 rejects the device.)";

constexpr const char* kSelectorHelp = "default, a type, a filter such as cuda:1, or an id";

void AddAspects(CommandSyntax command, const std::string& name, const std::string& help,
                std::vector<std::string>& aspects) {
  const auto append = [&aspects](const std::string& text) {
    ASSIGN_OR_RETURN(const std::vector<std::string> more, ParseAspects(text));
    aspects.insert(aspects.end(), more.begin(), more.end());
    return absl::OkStatus();
  };
  command.Option(name, "A,B", help, append).Repeatable();
}

// Returns the flags that ask for more than one part.
std::vector<Flag> AddRequest(CommandSyntax command, Arguments& arguments) {
  Part& part = arguments.part;
  command.Value("--device", "SELECTOR|ID", kSelectorHelp, part.device, ParseSelector);
  AddAspects(command, "--require", "Aspects that it must have, such as fp64",
             part.required_aspects);
  AddAspects(command, "--deny", "Aspects that it must lack", part.denied_aspects);
  command.List("--where", "COND", "Reject devices that fail this; can be repeated", part.conditions,
               ParseCondition);
  command.List("--prefer", "COND:POINTS", "Score devices that meet this; can be repeated",
               part.weights, ParseWeight);
  command.Value("--placement", "POLICY", "Break a tie: pack (the default) or spread",
                part.placement, ParseEnum<v1::Placement>);
  command.Switch("--fallback", "Take a lesser type if the best type is busy", part.fallback);
  const Flag units = command.Value("--units", "N", "Cores, SM groups or tiles (default: all)",
                                   part.units, ParseCount);
  const Flag share = command.Value("--share", "SHARE", "A part of the units, such as 1/4 or 25%",
                                   part.share, ParseFraction);
  const Flag affinity =
      command.Value("--affinity", "DOMAIN", "The units of one numa, L4, L3, L2 or L1 domain",
                    part.affinity, ParseAffinity);
  share.Excludes(units);
  affinity.Excludes(units).Excludes(share);
  command.Value("--memory", "SIZE", "The budget, such as 2GiB (default: the units' share)",
                part.memory_bytes, ParseBytes);
  command.Value("--min-isolation", "LEVEL", "Of compute: advisory, limited or exclusive",
                part.minimum_compute_isolation, ParseEnum<v1::Enforcement>);
  command.Value("--min-memory-isolation", "LEVEL", "The same, of memory",
                part.minimum_memory_isolation, ParseEnum<v1::Enforcement>);
  const Flag count =
      command.Value("--count", "N", "N such parts, all or none", arguments.parts,
                    [](const std::string& text) { return ParseCountUpTo(text, kMaxParts); });
  command.Switch("--distinct", "Put each of them on a device of its own", part.distinct_device);
  return {
      count,
      command.Value("--cpus", "N", "Also N cores, near the first part", arguments.cpus, ParseCount),
      command.Value("--host-memory", "SIZE", "Their memory budget; alone, it takes 1 core",
                    arguments.host_memory, ParseBytes)};
}

void AddDevices(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "devices", "List the devices and their drivers", RunDevices,
      {"devices -v", "devices --type gpu --count"},
      "An absent driver lacks its library or its hardware; a failed one could not\n"
      "tell what is there.");
  command.Switch("--count", "Count the distinct GPUs and accelerators, or --type",
                 arguments.count_only);
  command.Value("--type", "TYPE", "Only cpu, gpu or accelerator devices", arguments.type,
                ParseEnum<v1::DeviceType>);
  command.Switch("-v,--verbose", "Show every property", arguments.verbose);
}

void AddDevice(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax device = program.AddCommand(
      "device", "Close, empty and find devices (for admins)", nullptr,
      {"device cordon ID --reason 'bad fan'", "device drain ID --deadline 10m", "device rescan"});
  const auto add_id = [&](CommandSyntax command) {
    command
        .Value("ID", "", "The device, as 'devbroker devices' lists it", arguments.device, ParseText)
        .Required();
    return command;
  };
  const auto add_reason = [&](CommandSyntax command) {
    command.Value("--reason", "TEXT", "Shown to users", arguments.reason, ParseText);
    return command;
  };
  add_reason(add_id(device.AddCommand("cordon", "Close a device to new leases", RunDeviceCordon,
                                      {"device cordon ID --reason 'bad fan'"},
                                      "Its leases carry on. The cordon survives restarts.")));
  add_id(device.AddCommand("uncordon", "Open a device again, and call off its drain",
                           RunDeviceUncordon, {"device uncordon ID"},
                           "It does not lift a quarantine."));
  const CommandSyntax drain = add_reason(add_id(device.AddCommand(
      "drain", "Cordon a device, and wait until it has no lease", RunDeviceDrain,
      {"device drain ID --reason 'new firmware'", "device drain ID --deadline 10m"},
      "Gives the holders notice, and lists them. It ends no lease without --deadline or\n"
      "--force. Ctrl-C stops the waiting, and leaves the cordon and the deadline.")));
  const Flag deadline = drain.Value("--deadline", "DURATION", "End the leases that are left then",
                                    arguments.deadline, ParseDelay);
  drain.Switch("--force", "End them now", arguments.force).Excludes(deadline);
  device.AddCommand("rescan", "Have the drivers list their devices again", RunDeviceRescan,
                    {"device rescan"}, "A device that has gone ends its leases.");
}

void AddSelect(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "select", "Say which device a request would get, and why", RunSelect,
      {"select --device cuda:gpu --share 1/4 --count 2 --placement spread",
       "select --require fp64 --where 'memory>=40GiB' --prefer numa=0:100"},
      absl::StrCat("Takes nothing. Exits with 3 if the request would be refused.\n\n",
                   kConditionNotes));
  const std::vector<Flag> more_parts = AddRequest(command, arguments);
  const Flag lease = command.Value("--lease", "ID", "Select within this lease's default context",
                                   arguments.lease_id, ParseText);
  for (const Flag flag : more_parts) lease.Excludes(flag);
}

void AddLeaseTerms(CommandSyntax command, LeaseOptions& options) {
  command.Value("--wait", "DURATION", "Wait in line this long if devices are busy", options.wait,
                ParseDelay);
  command.Value("--priority", "N", "Higher goes first, and can preempt (default: 0)",
                options.priority, ParsePriority);
  command.Switch("--preemptible", "Yield to higher priorities, after notice", options.preemptible);
  command
      .Option("--label", "KEY=VALUE", "A label; can be repeated",
              [&options](const std::string& text) { return AddLabel(text, options.labels); })
      .Repeatable();
}

void AddAcquire(CommandSyntax lease, Arguments& arguments) {
  const CommandSyntax command = lease.AddCommand(
      "acquire", "Lease a device, or a part of one", RunLeaseAcquire,
      {"lease acquire --device gpu --share 1/4 --memory 8GiB --ttl 10m",
       "lease acquire --device gpu --count 2 --distinct --cpus 16 --wait 1h",
       "lease acquire --device gpu --preemptible --hold --label job=train",
       "lease acquire --device cpu --affinity numa --json | jq -r .id"},
      absl::StrCat("The lease ends when its TTL runs out, unless 'devbroker lease renew' starts it "
                   "again.\nWith --hold, the command renews it and prints its events, and it ends "
                   "when the\ncommand does.\n\n",
                   kConditionNotes));
  AddRequest(command, arguments);
  LeaseOptions& options = arguments.lease_options;
  const Flag ttl = command.Value(
      "--ttl", "DURATION", "Such as 2h (default: 1h, or 30s with --hold)", arguments.ttl, ParseTtl);
  const Flag no_ttl =
      command.Switch("--no-ttl", "Last until it is ended (for admins)", arguments.no_ttl)
          .Excludes(ttl);
  AddLeaseTerms(command, options);
  command.Value("--use", "USE", "What will run on it: jobs (the default) or program", options.use,
                ParseEnum<v1::LeaseUse>);
  command.Switch("--hold", "Stay in the foreground, and keep the lease", options.tied)
      .Excludes(no_ttl);
  command.Value("--request-id", "ID", "A retry with the same ID gets the same lease",
                options.request_id, ParseText);
}

void AddLabelCommand(CommandSyntax lease, Arguments& arguments) {
  const CommandSyntax command =
      lease.AddCommand("label", "Set and remove a lease's labels", RunLeaseLabel,
                       {"lease label ID job=train step=2", "lease label ID step-"});
  command.Value("ID", "", "The lease", arguments.lease_id, ParseText).Required();
  command
      .Option("CHANGE", "", "KEY=VALUE sets a label, and KEY- removes one",
              [&change = arguments.label_change](const std::string& text) {
                return AddLabelChange(text, change);
              })
      .Many()
      .Required();
}

void AddLease(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax lease =
      program.AddCommand("lease", "Acquire, inspect and end leases", nullptr,
                         {"lease acquire --share 1/2", "lease list", "lease release ID"});
  AddAcquire(lease, arguments);
  const auto add_by_id = [&](const std::string& name, const std::string& summary, Command command) {
    lease.AddCommand(name, summary, command, {"lease " + name + " ID"})
        .Value("ID", "", "The lease (default: DEVBROKER_LEASE)", arguments.lease_id, ParseText);
  };
  add_by_id("show", "Show a lease, also one that ended lately", RunLeaseShow);
  lease
      .AddCommand("env", "Print a lease's variables for a POSIX shell", RunLeaseEnv,
                  {"lease env ID", "lease env ID --json"},
                  "Apply them with: eval \"$(devbroker lease env ID)\"\n"
                  "Unlike 'devbroker run --lease ID', that neither renews the lease, nor sets the\n"
                  "CPUs, nor ends a program when the lease ends.")
      .Value("ID", "", "The lease (default: DEVBROKER_LEASE)", arguments.lease_id, ParseText);
  add_by_id("renew", "Start a lease's TTL again", RunLeaseRenew);
  lease.AddCommand("list", "List your active leases, or as an admin everyone's", RunLeaseList,
                   {"lease list"});
  add_by_id("watch", "Print what happens to a lease, until it ends", RunLeaseWatch);
  AddLabelCommand(lease, arguments);
  add_by_id("release", "End a lease, with its jobs and buffers", RunLeaseRelease);
  lease.AddCommand("revoke", "End anyone's lease (for admins)", RunLeaseRevoke, {"lease revoke ID"})
      .Value("ID", "", "The lease", arguments.lease_id, ParseText)
      .Required();
}

void AddRun(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "run", "Run your own program on a lease", RunProgram,
      {"run --device gpu --share 1/4 --memory 16GiB -- python train.py",
       "run --device cpu --units 8 --wait 1h -- make -j8", "run --lease ID -- jupyter lab"},
      "Acquires a lease, confines the program to it, renews it, and releases it once the\n"
      "program and its children are gone. If the lease is lost, they get SIGTERM, and\n"
      "then SIGKILL. With no flag of a request, DEVBROKER_LEASE stands for --lease.\n\n"
      "Exits as the program does; with 125 if run itself fails, 126 if the program can't\n"
      "be run, and 127 if it is not found.");
  AddRequest(command, arguments);
  command.Value("--ttl", "DURATION", "It is renewed three times in each (default: 30s)",
                arguments.ttl, ParseTtl);
  AddLeaseTerms(command, arguments.lease_options);
  command.Value("--lease", "ID", "Use and renew this lease, and don't release it",
                arguments.lease_id, ParseText);
  command.Value("--grace", "DURATION", "From SIGTERM to SIGKILL (default: 10s)", arguments.grace,
                ParseDelay);
  command.Switch("-q,--quiet", "Print no place in line, advice or notices", arguments.quiet);
  // The words after "--" never reach the grammar.
  command
      .Option("PROGRAM", "", "After --, the program and its arguments",
              [](const std::string& text) {
                return Error(reason::kBadRequest, "write -- before ", Quote(text), kRunForm);
              })
      .Many();
}

// The first of `run`'s flags that asks for a lease of its own.
std::optional<std::string> FirstRequestFlag(Words words) {
  for (const std::string_view word : words) {
    const std::string name(word.substr(0, word.find('=')));
    if (name.starts_with("--") && std::ranges::count(kPlainRunFlags, name) == 0 &&
        std::ranges::count(kConnectionFlags, name) == 0) {
      return name;
    }
  }
  return std::nullopt;
}

absl::StatusOr<Invocation> ParseRun(Grammar& grammar, Words words, Arguments& arguments) {
  const auto dashes = std::find(words.begin(), words.end(), std::string_view("--"));
  const Words own(words.begin(), dashes);
  absl::StatusOr<Invocation> invocation = grammar.Parse(static_cast<int>(own.size()), own.data());
  if (invocation.ok() && invocation->command == nullptr) return invocation;
  // This comes first, since the program's flags may have been taken for wrong ones of `run`.
  if (words.end() - dashes < 2)
    return Error(reason::kBadRequest, "name a program after --", kRunForm);
  RETURN_IF_ERROR(invocation.status());
  arguments.program.assign(dashes + 1, words.end());
  const std::optional<std::string> flag = FirstRequestFlag(own);
  if (flag && arguments.lease_id) {
    return Error(reason::kBadRequest, "--lease excludes ", *flag, ", which is for a new lease");
  }
  if (!flag && !arguments.lease_id) arguments.lease_id = DefaultLeaseId();
  return invocation;
}

void AddSync(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "sync", "Wait for your earlier work on a device or a lease", RunSync,
      {"sync", "sync 0", "sync --lease ID"},
      "With neither, waits on DEVBROKER_LEASE, else on the default selector's device.\n"
      "Fails if a submitted job failed and no call has reported it yet.");
  const Flag device = command.Value("DEVICE", "", "A device's id or index, or a selector",
                                    arguments.device, ParseSelector);
  command.Value("--lease", "ID", "Every queue of this lease", arguments.lease_id, ParseText)
      .Excludes(device);
}

void AddDecisionFilter(CommandSyntax command, v1::DecisionFilter& filter) {
  const auto moment = [now = absl::Now()](const std::string& text) {
    return ParseMoment(text, now, absl::LocalTimeZone());
  };
  command.Option("--since", "TIME", "Only those made at or after this time",
                 [&filter, moment](const std::string& text) {
                   ASSIGN_OR_RETURN(*filter.mutable_since(), moment(text));
                   return absl::OkStatus();
                 });
  command.Option("--until", "TIME", "Only those made before this time",
                 [&filter, moment](const std::string& text) {
                   ASSIGN_OR_RETURN(*filter.mutable_until(), moment(text));
                   return absl::OkStatus();
                 });
  command.Value("--owner", "NAME", "Only this user's", *filter.mutable_owner(), ParseText);
  command.Value("--device", "ID", "Only those that selected this device", *filter.mutable_device(),
                ParseText);
  command.Value("--lease", "ID", "Only those that granted this lease", *filter.mutable_lease_id(),
                ParseText);
  command.Option("--outcome", "OUTCOME", "Only selected or refused ones",
                 [&filter](const std::string& text) {
                   ASSIGN_OR_RETURN(const v1::Outcome outcome, ParseEnum<v1::Outcome>(text));
                   filter.set_outcome(outcome);
                   return absl::OkStatus();
                 });
}

void AddDecisions(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "decisions", "List past selections, newest first, or follow them", RunDecisions,
      {"decisions --limit 1 -v", "decisions --outcome refused --owner ada --since 2h",
       "decisions --follow --after 1200 --json"},
      "A TIME is like 2026-03-01T14:05:00Z; 2026-03-01 or '2026-03-01 14:05' in the\n"
      "local time zone; or 10m, for ten minutes ago.");
  AddDecisionFilter(command, arguments.filter);
  command.Value("--limit", "N",
                absl::StrCat("At most N (default: ", kDefaultDecisions, ", or all that follow)"),
                arguments.limit, ParseCount);
  const Flag page = command.Value("--page-token", "TOKEN", "Go on from an earlier list",
                                  arguments.page_token, ParseText);
  const Flag follow =
      command.Switch("-f,--follow", "Print them as they are made, until Ctrl-C", arguments.follow);
  const Flag after = command.Value("--after", "ID", "With --follow: resume after this decision",
                                   arguments.after_id, ParseDecisionId);
  follow.Excludes(page);
  after.Needs(follow);
  command.Switch("-v,--verbose", "Show every candidate's score or reason", arguments.verbose);
}

void AddCheck(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax command = program.AddCommand(
      "check", "Prove that a device works", RunCheck,
      {"check", "check --device cuda:1 --layout separate",
       "check --device cpu --partition affinity"},
      "Leases the whole device, splits it in two, adds 1 to 1,024 ones on each member\n"
      "in turn, and runs a nonzero. Verifies every value, and the numbers of contexts,\n"
      "allocations and copies in the lease's trace. Exits with 1 if any is wrong.\n"
      "An admin can check a cordoned or quarantined device by naming it with --device.");
  command.Value("--device", "SELECTOR|ID", kSelectorHelp, arguments.part.device, ParseSelector);
  command.Option("--layout", "LAYOUT", "separate, shared or fused (default: all three)",
                 [&arguments](const std::string& text) {
                   std::vector<std::string> words;
                   words.reserve(kLayouts.size());
                   for (const Layout layout : kLayouts) words.emplace_back(NameOf(layout));
                   ASSIGN_OR_RETURN(const size_t index, ParseChoice(text, words));
                   arguments.layout = kLayouts[index];
                   return absl::OkStatus();
                 });
  command.Option("--partition", "HOW", "Split equally (the default), or by affinity",
                 [&arguments](const std::string& text) {
                   ASSIGN_OR_RETURN(const size_t index, ParseChoice(text, {"equally", "affinity"}));
                   arguments.halving = index == 0 ? Halving::kEqually : Halving::kAffinity;
                   return absl::OkStatus();
                 });
}

}  // namespace

bool NamesRun(int argc, const char* const* argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--" || !word.starts_with('-')) return word == "run";
    if (std::ranges::count(kConnectionFlags, word) > 0) ++i;
  }
  return false;
}

absl::StatusOr<Invocation> ParseCommandLine(int argc, const char* const* argv) {
  Arguments arguments;
  Grammar grammar("devbroker", "Lease this machine's compute devices, and run jobs on them.");
  const CommandSyntax program = grammar.program();
  AddConnectionFlags(program, arguments);
  program.Switch("--json", "Print JSON, also for an error", arguments.json);
  AddDevices(program, arguments);
  AddSelect(program, arguments);
  AddRun(program, arguments);
  AddLease(program, arguments);
  AddNonzero(program, arguments);
  AddSync(program, arguments);
  AddDecisions(program, arguments);
  AddCheck(program, arguments);
  AddDevice(program, arguments);
  AddOperatorCommands(program, arguments);
  AddAccessCommands(program, arguments);
  program.AddCommand("version", "Show the versions of the client, the daemon and its drivers",
                     RunVersion, {"version", "version --json"});
  grammar.Finish(absl::StrCat("devbroker ", Version(), " (", GitRevision(), ")"), kMainFooter);

  ASSIGN_OR_RETURN(Invocation invocation, NamesRun(argc, argv)
                                              ? ParseRun(grammar, Words(argv, argc), arguments)
                                              : grammar.Parse(argc, argv));
  invocation.arguments = std::move(arguments);
  return invocation;
}

}  // namespace devbroker::cli
