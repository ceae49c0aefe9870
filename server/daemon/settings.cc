#include "server/daemon/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/daemon/setting_values.h"

namespace devbroker::server {
namespace {

constexpr const char* kAllowVariable = "ONEAPI_DEVICE_SELECTOR";
constexpr absl::string_view kDefaultQuotaPrefix = "quotas.default.";

struct Value {
  const std::string& text;
  const std::string& origin;
};

// `kPath` is the members that lead from the target to the field.
template <auto kParse, auto... kPath>
absl::Status Set(Value value, auto& target) {
  ASSIGN_OR_RETURN((target.*....*kPath), kParse(value.text));
  return absl::OkStatus();
}

template <auto... kPath>
bool Same(const Settings& a, const Settings& b) {
  return (a.*....*kPath) == (b.*....*kPath);
}

absl::Status SetAllow(Value value, Settings& settings) {
  settings.allow = AllowSetting{value.text, value.origin};
  return absl::OkStatus();
}

absl::Status AddAddress(Value value, Settings& settings) {
  ASSIGN_OR_RETURN(ListenAddress address, ParseListenAddress(value.text));
  settings.doors.listen.push_back(std::move(address));
  return absl::OkStatus();
}

absl::Status AddMps(Value value, Settings& settings) { return settings.mps.Add(value.text); }

absl::Status AddKubernetes(Value value, Settings& settings) {
  for (const absl::string_view name :
       absl::StrSplit(value.text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (!absl::EqualsIgnoreCase(name, "none")) settings.kubernetes.emplace_back(name);
  }
  return absl::OkStatus();
}

template <Role kRole>
absl::Status AddRole(Value value, Settings& settings) {
  ASSIGN_OR_RETURN(Party party, Party::Parse(value.text));
  settings.access.roles.emplace_back(std::move(party), kRole);
  return absl::OkStatus();
}

absl::Status AddPriority(Value value, Settings& settings) {
  const size_t sign = value.text.rfind('=');
  ASSIGN_OR_RETURN(Party party, Party::Parse(value.text.substr(0, sign)));
  ASSIGN_OR_RETURN(const int32_t priority, ParsePriority(value.text.substr(sign + 1)));
  settings.access.priorities.emplace_back(std::move(party), priority);
  return absl::OkStatus();
}

struct Setting {
  const char* key;
  absl::Status (*apply)(Value, Settings&);
  bool (*same)(const Settings&, const Settings&) = nullptr;  // Null if a reload can change it.
};

template <auto kParse, auto... kPath>
constexpr Setting Reloadable(const char* key) {
  return {key, Set<kParse, kPath...>};
}

template <auto kParse, auto... kPath>
constexpr Setting Fixed(const char* key) {
  return {key, Set<kParse, kPath...>, Same<kPath...>};
}

constexpr std::array kSettings = {
    Setting{"listen", AddAddress, Same<&Settings::doors, &Doors::listen>},
    Fixed<ParsePath, &Settings::doors, &Doors::token_socket>("token_socket"),
    Fixed<ParsePath, &Settings::doors, &Doors::tls, &TlsFiles::certificate>("tls.certificate"),
    Fixed<ParsePath, &Settings::doors, &Doors::tls, &TlsFiles::key>("tls.key"),
    Fixed<ParsePath, &Settings::doors, &Doors::tls, &TlsFiles::client_ca>("tls.client_ca"),
    Fixed<ParseSwitch, &Settings::doors, &Doors::insecure>("insecure"),
    Fixed<ParseKeepalive, &Settings::doors, &Doors::tcp_keepalive>("tcp_keepalive"),
    Fixed<ParseTcpAddress, &Settings::metrics>("metrics"),
    Fixed<ParsePath, &Settings::state_dir>("state_dir"),
    Fixed<ParsePath, &Settings::driver_dir>("driver_dir"),
    Fixed<ParsePath, &Settings::boot_id_file>("boot_id_file"),
    Setting{"allow", SetAllow},
    Fixed<ParsePath, &Settings::simulate>("simulate"),
    Setting{"mps", AddMps},
    Fixed<ParsePath, &Settings::mps_dir>("mps_dir"),
    Fixed<ParseSwitch, &Settings::mps_external>("mps_external"),
    Setting{"kubernetes", AddKubernetes},
    Setting{"access.admins", AddRole<Role::kAdmin>},
    Setting{"access.users", AddRole<Role::kUser>},
    Setting{"access.viewers", AddRole<Role::kViewer>},
    Reloadable<ParseDefaultRole, &Settings::access, &AccessPolicy::default_role>(
        "access.default_role"),
    Setting{"access.priorities", AddPriority},
    Reloadable<ParsePriority, &Settings::access, &AccessPolicy::default_priority>(
        "access.default_priority"),
    Reloadable<ParseSwitch, &Settings::access, &AccessPolicy::public_leases>(
        "access.public_leases"),
    Reloadable<ParseCount, &Settings::calls, &CallLimits::per_second>("limits.calls_per_second"),
    Reloadable<ParseCount, &Settings::calls, &CallLimits::open>("limits.open_calls"),
    Reloadable<ParseCount, &Settings::calls, &CallLimits::large>("limits.large_calls"),
    Reloadable<ParseCount, &Settings::calls, &CallLimits::core_percent>("limits.core_percent"),
    Reloadable<ParseCount, &Settings::leases, &Policy::max_leases_per_owner>("limits.leases"),
    Fixed<ParseCount, &Settings::doors, &Doors::connections, &ConnectionLimits::in_all>(
        "limits.connections"),
    Fixed<ParseCount, &Settings::doors, &Doors::connections, &ConnectionLimits::per_source>(
        "limits.connections_per_source"),
    Fixed<ParseSize, &Settings::doors, &Doors::transport_memory>("limits.transport_memory"),
    Fixed<ParseLogFormat, &Settings::log_format>("log.format"),
    Reloadable<ParseLogLevel, &Settings::log_level>("log.level"),
    Reloadable<ParseTrace, &Settings::trace>("log.trace"),
    Fixed<ParseBytes, &Settings::memory_reserve>("memory.reserve"),
    Fixed<ParseSize, &Settings::host_quota>("memory.host_quota"),
    Fixed<ParseCount, &Settings::retention, &Retention::decisions>("retention.decisions"),
    Fixed<ParseSize, &Settings::retention, &Retention::bytes>("retention.decision_bytes"),
    Fixed<ParseCount, &Settings::ended_leases_to_keep>("retention.ended_leases"),
    Reloadable<ParseTimeLimit, &Settings::leases, &Policy::max_lifetime>("leases.max_lifetime"),
    Reloadable<ParseTimeLimit, &Settings::leases, &Policy::idle_timeout>("leases.idle_timeout"),
    Reloadable<ParsePeriodOrZero, &Settings::leases, &Policy::preemption_grace>(
        "leases.preemption_grace"),
    Reloadable<ParsePeriod, &Settings::health, &HealthPolicy::call_deadline>(
        "health.call_deadline"),
    Reloadable<ParseFaultCount, &Settings::health, &HealthPolicy::faults_to_quarantine>(
        "health.faults_to_quarantine"),
    Reloadable<ParsePeriod, &Settings::health, &HealthPolicy::fault_window>("health.fault_window"),
    Reloadable<ParsePeriod, &Settings::health, &HealthPolicy::probe_interval>(
        "health.probe_interval"),
    Reloadable<ParsePeriodOrNever, &Settings::health, &HealthPolicy::idle_release>(
        "health.idle_release"),
};

template <hal::DeviceType kType, auto kParse, auto kField>
absl::Status SetForType(Value value, Quota& quota) {
  return Set<kParse, kField>(value, quota.by_type[kType]);
}

struct QuotaSetting {
  const char* key;
  absl::Status (*apply)(Value, Quota&);
};

using enum hal::DeviceType;
constexpr std::array<QuotaSetting, 9> kQuotaSettings = {{
    {"leases", Set<ParseCountOrZero, &Quota::leases>},
    {"units", Set<ParseCountOrZero, &Quota::in_all, &Allowance::units>},
    {"memory", Set<ParseSizeOrZero, &Quota::in_all, &Allowance::memory>},
    {"gpu.units", SetForType<kGpu, ParseCountOrZero, &Allowance::units>},
    {"gpu.memory", SetForType<kGpu, ParseSizeOrZero, &Allowance::memory>},
    {"cpu.units", SetForType<kCpu, ParseCountOrZero, &Allowance::units>},
    {"cpu.memory", SetForType<kCpu, ParseSizeOrZero, &Allowance::memory>},
    {"accelerator.units", SetForType<kAccelerator, ParseCountOrZero, &Allowance::units>},
    {"accelerator.memory", SetForType<kAccelerator, ParseSizeOrZero, &Allowance::memory>},
}};

std::vector<std::string> KeysOf(const auto& table) {
  std::vector<std::string> keys;
  keys.reserve(table.size());
  for (const auto& setting : table) keys.emplace_back(setting.key);
  return keys;
}

absl::Status Apply(const auto& table, absl::string_view key, Value value, auto& target) {
  for (const auto& setting : table) {
    if (key != setting.key) continue;
    const absl::Status status = setting.apply(value, target);
    return status.ok() ? status : Error(reason::kBadRequest, value.origin, ": ", status.message());
  }
  return Error(reason::kBadRequest, value.origin, ": there is no such setting");
}

absl::StatusOr<std::filesystem::path> ForThisUser(const char* for_root,
                                                  std::optional<std::filesystem::path> for_others,
                                                  const char* flag) {
  if (geteuid() == 0) return std::filesystem::path(for_root);
  if (for_others) return *std::move(for_others);
  return Error(reason::kBadRequest, "HOME is not set, so ", flag, " has no default; give it");
}

absl::Status CheckTcp(const Doors& doors) {
  const TlsFiles& tls = doors.tls;
  const bool has_tls = !tls.certificate.empty() || !tls.key.empty() || !tls.client_ca.empty();
  if (has_tls && doors.insecure) {
    return Error(reason::kBadRequest,
                 "--insecure serves TCP without TLS; drop it, or the TLS files");
  }
  if (has_tls && (tls.certificate.empty() || tls.key.empty())) {
    return Error(reason::kBadRequest,
                 "TLS needs both --tls-cert and --tls-key (tls.certificate and tls.key)");
  }
  for (const ListenAddress& address : doors.listen) {
    const auto* tcp = std::get_if<TcpAddress>(&address);
    if (tcp == nullptr || has_tls || doors.insecure) continue;
    return Error(reason::kBadRequest, "TCP (", Printable(tcp->host), ":", tcp->port,
                 ") needs TLS; give --tls-cert and --tls-key, or --insecure to serve anyone who "
                 "can reach it");
  }
  return absl::OkStatus();
}

// A token belongs to no group, so a member who made one would have the default.
absl::Status CheckPriorities(const AccessPolicy& access) {
  for (const auto& [party, priority] : access.priorities) {
    if (!party.group || priority >= access.default_priority) continue;
    return Error(reason::kBadRequest, "access.priorities gives a group ", priority,
                 ", which is below access.default_priority; lower that, or name the users");
  }
  return absl::OkStatus();
}

// The daemon that has this user's usual socket also has the usual one for containers.
absl::Status CompleteSockets(Doors& doors) {
  const auto usual = ForThisUser(kSystemSocket, UserSocket(), "--listen");
  if (doors.listen.empty()) {
    ASSIGN_OR_RETURN(doors.listen.emplace_back(), usual);
  }
  if (doors.token_socket.empty() && usual.ok() &&
      std::ranges::count(doors.listen, ListenAddress(*usual)) > 0) {
    doors.token_socket = usual->parent_path() / "tokens" / usual->filename();
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> SettingKeys() {
  std::vector<std::string> keys = KeysOf(kSettings);
  for (const std::string& key : QuotaKeys()) keys.push_back(absl::StrCat(kDefaultQuotaPrefix, key));
  return keys;
}

bool TakesList(const std::string& key) {
  constexpr std::array kLists = {"listen",        "mps",          "kubernetes",
                                 "access.admins", "access.users", "access.viewers"};
  return std::ranges::count(kLists, key) > 0;
}

std::vector<std::string> QuotaKeys() { return KeysOf(kQuotaSettings); }

absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Settings& settings) {
  if (absl::string_view rest = key; absl::ConsumePrefix(&rest, kDefaultQuotaPrefix)) {
    return Apply(kQuotaSettings, rest, {value, origin}, settings.leases.default_quota);
  }
  return Apply(kSettings, key, {value, origin}, settings);
}

absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Quota& quota) {
  return Apply(kQuotaSettings, key, {value, origin}, quota);
}

std::vector<std::string> ChangesThatNeedRestart(const Settings& running, const Settings& wanted) {
  std::vector<std::string> changes;
  for (const Setting& setting : kSettings) {
    if (setting.same != nullptr && !setting.same(running, wanted))
      changes.emplace_back(setting.key);
  }
  if (running.trace.calls != wanted.trace.calls) changes.emplace_back("`calls` in log.trace");
  return changes;
}

absl::Status CompleteSettings(Settings& settings) {
  RETURN_IF_ERROR(CheckTcp(settings.doors));
  RETURN_IF_ERROR(CheckPriorities(settings.access));
  RETURN_IF_ERROR(CompleteSockets(settings.doors));
  if (const char* text = std::getenv(kAllowVariable); text != nullptr && !settings.allow) {
    settings.allow = AllowSetting{text, kAllowVariable};
  }
  if (settings.state_dir.empty()) {
    ASSIGN_OR_RETURN(settings.state_dir,
                     ForThisUser(kSystemStateDir, UserStateDir(), "--state-dir"));
  }
  if (settings.driver_dir.empty()) {
    std::error_code error;  // The folder is then not found, which is reported.
    const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
    settings.driver_dir = program.parent_path().parent_path() / DEVBROKER_DRIVER_DIR;
  }
  return absl::OkStatus();
}

}  // namespace devbroker::server
