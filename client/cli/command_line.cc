#include "client/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

constexpr uint32_t kMaxParts = 1024;
constexpr size_t kMaxSelectorBytes = 4096;
constexpr int kHelpColumn = 26;

constexpr const char* kMainFooter = R"(Examples:
  devbroker devices
  devbroker nonzero mask.npy -o hits.npy
  devbroker lease acquire --device gpu --share 1/4 --ttl 10m

Environment:
  DEVBROKER_SERVER  the daemon's address, if --server is not given
  DEVBROKER_LEASE   the lease for commands that name no lease or device

Exit codes:
  0  done                         3  no device can serve the request now
  1  any other failure            4  the daemon can't be reached
  2  bad arguments or input file  5  not allowed

'devbroker COMMAND --help' describes a command.)";

template <typename T>
using Parser = std::function<absl::StatusOr<T>(const std::string&)>;

// An empty value is most often an unset shell variable, and must not mean "the default".
absl::StatusOr<std::string> Text(const std::string& text) {
  if (text.empty()) return Error(reason::kBadRequest, "the value is empty");
  return text;
}

absl::StatusOr<std::string> Selector(const std::string& text) {
  if (text.size() <= kMaxSelectorBytes) return Text(text);
  return Error(reason::kBadSelector, "the selector has ", text.size(), " bytes, and the limit is ",
               FormatBytes(kMaxSelectorBytes));
}

Parser<uint32_t> Count(uint32_t most = std::numeric_limits<uint32_t>::max()) {
  return [most](const std::string& text) -> absl::StatusOr<uint32_t> {
    uint32_t number = 0;
    if (absl::SimpleAtoi(text, &number) && number >= 1 && number <= most) return number;
    return Error(reason::kBadRequest, Quote(text), " is not a whole number from 1 to ", most);
  };
}

absl::StatusOr<Part::Fraction> Fraction(const std::string& text) {
  ASSIGN_OR_RETURN(const Share share, ParseShare(text));
  return Part::Fraction{share.numerator, share.denominator};
}

absl::StatusOr<absl::Duration> Ttl(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration ttl, ParseDuration(text));
  if (ttl >= absl::Seconds(1)) return ttl;
  return Error(reason::kBadRequest, Quote(text), " is too short; a TTL is at least a second");
}

template <typename Enum>
absl::StatusOr<Enum> EnumValue(const std::string& text) {
  const google::protobuf::EnumDescriptor& type = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::string> words;
  for (int i = 1; i < type.value_count(); ++i) {
    const auto value = static_cast<Enum>(type.value(i)->number());
    if (words.emplace_back(Word(value)) == absl::AsciiStrToLower(text)) return value;
  }
  return Error(reason::kBadRequest, Quote(text), " is not one of ", absl::StrJoin(words, ", "));
}

// Declares the commands and their flags to CLI11, which fills in the Invocation.
class Grammar {
 public:
  Grammar() {
    app_.get_formatter()->column_width(kHelpColumn);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.require_subcommand(0, 1);
    app_.fallthrough();  // Commands inherit this, so the global flags also work after them.
    Value(app_, "--server", "ADDRESS", "The daemon: unix:PATH or HOST:PORT", arguments_.server,
          Text);
    app_.add_flag("--json", arguments_.json, "Print JSON, also for an error");
    app_.set_version_flag("--version",
                          absl::StrCat("devbroker ", Version(), " (", GitRevision(), ")"),
                          "Print this program's version and exit");
    AddDevices();
    AddSelect();
    AddLease();
    AddNonzero();
    AddSync();
    AddDecisions();
    AddCommand(app_, "version", "Show the versions of the client, the daemon and its drivers",
               RunVersion, {"version", "version --json"});
    app_.footer(kMainFooter);
  }

  absl::StatusOr<Invocation> Parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return Invocation{.text = Innermost().help(ParentsOfInnermost())};
    } catch (const CLI::CallForVersion& version) {
      return Invocation{.text = absl::StrCat(version.what(), "\n")};
    } catch (const CLI::ParseError& error) {
      if (!bad_value_.ok()) return bad_value_;
      return Misuse(Printable(error.what()));
    }
    RETURN_IF_ERROR(bad_value_);
    if (command_ != nullptr) return Invocation{.command = command_, .arguments = arguments_};
    std::vector<std::string> names;
    for (const CLI::App* command : Innermost().get_subcommands({}))
      names.push_back(command->get_name());
    return Misuse(absl::StrCat("name a command: ", absl::StrJoin(names, ", ")));
  }

 private:
  // The command that was named last, or the program itself.
  const CLI::App& Innermost() const {
    const CLI::App* app = &app_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return *app;
  }

  // "devbroker lease", for `devbroker lease show`.
  std::string ParentsOfInnermost() const {
    std::vector<std::string> names;
    for (const CLI::App* app = Innermost().get_parent(); app != nullptr; app = app->get_parent()) {
      names.insert(names.begin(), app->get_name());
    }
    return absl::StrJoin(names, " ");
  }

  absl::Status Misuse(absl::string_view problem) const {
    const std::string parents = ParentsOfInnermost();
    return Error(reason::kBadRequest, problem, "; see '", parents, parents.empty() ? "" : " ",
                 Innermost().get_name(), " --help'");
  }

  // An option whose text goes to `take`. The first error is kept, with the option's name.
  CLI::Option* Option(CLI::App& app, const std::string& name, const std::string& placeholder,
                      const std::string& help,
                      const std::function<absl::Status(const std::string&)>& take) {
    const auto each = [this, name, take](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        const absl::Status status = take(text);
        if (status.ok()) continue;
        bad_value_.Update(Error({ReasonOf(status), status.code()}, name.substr(name.find(',') + 1),
                                ": ", status.message()));
      }
      return true;
    };
    // The placeholder replaces CLI11's notes on types and conflicts, which crowd the help.
    return app.add_option(name, CLI::callback_t(each), help)
        ->option_text(placeholder.empty() ? " " : placeholder);
  }

  template <typename Field, typename Parse>
  CLI::Option* Value(CLI::App& app, const std::string& name, const std::string& placeholder,
                     const std::string& help, Field& field, const Parse& parse) {
    return Option(app, name, placeholder, help,
                  [&field, read = std::function(parse)](const std::string& text) {
                    ASSIGN_OR_RETURN(field, read(text));
                    return absl::OkStatus();
                  });
  }

  CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& summary,
                       Command command, const std::vector<std::string>& examples,
                       const std::string& notes = "") {
    CLI::App& app = *parent.add_subcommand(name, summary);
    app.group("Commands");
    app.footer(absl::StrCat(notes, notes.empty() ? "" : "\n\n", "Examples:\n  devbroker ",
                            absl::StrJoin(examples, "\n  devbroker "),
                            "\n\nEvery command also takes --server ADDRESS and --json."));
    if (command != nullptr) app.callback([this, command] { command_ = command; });
    return app;
  }

  void AddRequest(CLI::App& app) {
    Part& part = arguments_.part;
    Value(app, "--device", "SELECTOR|ID", "default, gpu, cpu, accelerator or a device's id",
          part.device, Selector);
    app.add_flag("--fallback", part.fallback, "Take a lesser type if the best type is busy");
    CLI::Option* units =
        Value(app, "--units", "N", "Cores, SM groups or tiles (default: all)", part.units, Count());
    Value(app, "--share", "SHARE", "A part of the units, such as 1/4 or 25%", part.share, Fraction)
        ->excludes(units);
    Value(app, "--memory", "SIZE", "The budget, such as 2GiB (default: the units' share)",
          part.memory_bytes, ParseBytes);
  }

  void AddDevices() {
    CLI::App& app = AddCommand(app_, "devices", "List the devices and their drivers", RunDevices,
                               {"devices -v", "devices --type gpu --count"},
                               "An absent driver lacks its library or its hardware; a failed one "
                               "could not\ntell what is there.");
    app.add_flag("--count", arguments_.count_only,
                 "Count the distinct GPUs and accelerators, or --type");
    Value(app, "--type", "TYPE", "Only cpu, gpu or accelerator devices", arguments_.type,
          EnumValue<v1::DeviceType>);
    app.add_flag("-v,--verbose", arguments_.verbose, "Show every property");
  }

  void AddSelect() {
    CLI::App& app =
        AddCommand(app_, "select", "Say which device a request would get, and why", RunSelect,
                   {"select", "select --device gpu --share 1/4 --memory 8GiB"},
                   "Takes nothing. Exits with 3 if the request would be refused.");
    AddRequest(app);
    Value(app, "--count", "N", "Only 1: select weighs one part", arguments_.parts,
          Count(kMaxParts));
  }

  void AddLease() {
    CLI::App& lease = AddCommand(app_, "lease", "Acquire, inspect and end leases", nullptr,
                                 {"lease acquire --share 1/2", "lease list", "lease release ID"});
    AddAcquire(lease);
    const auto add_by_id = [&](const std::string& name, const std::string& summary,
                               Command command) {
      Value(AddCommand(lease, name, summary, command, {"lease " + name + " ID"}), "ID", "",
            "The lease (default: DEVBROKER_LEASE)", arguments_.lease_id, Text);
    };
    add_by_id("show", "Show a lease, also one that ended lately", RunLeaseShow);
    add_by_id("renew", "Start a lease's TTL again", RunLeaseRenew);
    AddCommand(lease, "list", "List everyone's active leases", RunLeaseList, {"lease list"});
    add_by_id("release", "End a lease, with its jobs and buffers", RunLeaseRelease);
    CLI::App& revoke = AddCommand(lease, "revoke", "End anyone's lease (for admins)",
                                  RunLeaseRevoke, {"lease revoke ID"});
    Value(revoke, "ID", "", "The lease", arguments_.lease_id, Text)->required();
  }

  void AddAcquire(CLI::App& lease) {
    CLI::App& app = AddCommand(
        lease, "acquire", "Lease a device, or a part of one", RunLeaseAcquire,
        {"lease acquire --device gpu --share 1/4 --memory 8GiB --ttl 10m",
         "lease acquire --device gpu --count 2 --label job=train",
         "lease acquire --json | jq -r .id"},
        "The lease ends when its TTL runs out, unless 'devbroker lease renew' starts it again.");
    AddRequest(app);
    LeaseOptions& options = arguments_.lease_options;
    Value(app, "--count", "N", "N such parts, granted all or none", arguments_.parts,
          Count(kMaxParts));
    Value(app, "--ttl", "DURATION", "Such as 30s or 2h (default: 1h)", options.ttl, Ttl);
    Value(app, "--request-id", "ID", "A retry with the same ID gets the same lease",
          options.request_id, Text);
    Option(app, "--label", "KEY=VALUE", "A label; can be repeated",
           [&options](const std::string& text) {
             const size_t equals = text.find('=');
             if (equals == 0 || equals == std::string::npos) {
               return Error(reason::kBadRequest, Quote(text), " is not of the form KEY=VALUE");
             }
             options.labels[text.substr(0, equals)] = text.substr(equals + 1);
             return absl::OkStatus();
           })
        ->take_all();
  }

  void AddNonzero() {
    CLI::App& app = AddCommand(
        app_, "nonzero", "Find the elements of an array that are not zero", RunNonzero,
        {"nonzero mask.npy", "nonzero mask.npy -o hits.npy --device gpu",
         "nonzero - --count-only < mask.npy"},
        "The result equals numpy.argwhere: int64, with a row of coordinates for each element.\n"
        "With no lease, the job borrows a device's unleased units while it computes.");
    Value(app, "IN.npy", "", "A numeric .npy file, or - for standard input", arguments_.input, Text)
        ->required();
    Value(app, "-o,--output", "OUT.npy", "Write a .npy file (- for standard output), not rows",
          arguments_.output, Text);
    CLI::Option* lease = Value(app, "--lease", "ID", "Run on this lease (default: DEVBROKER_LEASE)",
                               arguments_.lease_id, Text);
    Value(app, "--device", "SELECTOR|ID", "Borrow this device instead", arguments_.device, Selector)
        ->excludes(lease);
    app.add_flag("--dry-run", arguments_.dry_run,
                 "Run nothing, and show the largest possible result");
    app.add_flag("--count-only", arguments_.count_only, "Print only the number of such elements");
  }

  void AddSync() {
    CLI::App& app = AddCommand(
        app_, "sync", "Wait for your earlier work on a device or a lease", RunSync,
        {"sync", "sync 0", "sync --lease ID"},
        "With neither, waits on DEVBROKER_LEASE, else on the default selector's device.\n"
        "Fails if a submitted job failed and no call has reported it yet.");
    CLI::Option* device = Value(app, "DEVICE", "", "A device's id or index, or a selector",
                                arguments_.device, Selector);
    Value(app, "--lease", "ID", "Every queue of this lease", arguments_.lease_id, Text)
        ->excludes(device);
  }

  void AddDecisions() {
    CLI::App& app =
        AddCommand(app_, "decisions", "List past selections, newest first", RunDecisions,
                   {"decisions --limit 1 -v", "decisions --outcome refused --owner ada"});
    v1::DecisionFilter& filter = arguments_.filter;
    Value(app, "--limit", "N", absl::StrCat("At most N (default: ", arguments_.limit, ")"),
          arguments_.limit, Count());
    Value(app, "--lease", "ID", "Only those that granted this lease", *filter.mutable_lease_id(),
          Text);
    Value(app, "--owner", "NAME", "Only this user's", *filter.mutable_owner(), Text);
    Value(app, "--device", "ID", "Only those that selected this device", *filter.mutable_device(),
          Selector);
    Option(app, "--outcome", "OUTCOME", "Only selected or refused ones",
           [&filter](const std::string& text) {
             ASSIGN_OR_RETURN(const v1::Outcome outcome, EnumValue<v1::Outcome>(text));
             filter.set_outcome(outcome);
             return absl::OkStatus();
           });
    app.add_flag("-v,--verbose", arguments_.verbose, "Show every candidate's score or reason");
  }

  CLI::App app_{"Lease this machine's compute devices, and run jobs on them.", "devbroker"};
  Arguments arguments_;
  Command command_ = nullptr;
  absl::Status bad_value_;
};

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(int argc, const char* const* argv) {
  return Grammar().Parse(argc, argv);
}

}  // namespace devbroker::cli
