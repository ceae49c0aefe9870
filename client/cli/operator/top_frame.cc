#include "client/cli/operator/top_frame.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/quantity.h"
#include "base/text.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

using Fit = Pane::Fit;

constexpr absl::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWYZabcdefghijklmnopqrstuvwyz";
constexpr char kSpareMark = '#';
constexpr char kClosedMark = 'x';
constexpr char kOtherwiseHeldMark = '-';

// A heading, a row, and a line on what is hidden.
constexpr size_t kLeastPaneLines = 3;
// The maps get this many lines before the other lists get more than their least.
constexpr size_t kFirstMapLines = 18;
constexpr size_t kLeastLinesForHelp = 10;
constexpr size_t kLeastLinesForGaps = 30;

// Gives each lease a letter, which no other lease on the same device has while letters last.
class Marks {
 public:
  explicit Marks(const std::vector<v1::Lease>& leases) {
    for (size_t i = 0; i < leases.size(); ++i) {
      for (const v1::Partition& partition : leases[i].partitions()) {
        Holders& holders = devices_[partition.device()];
        const auto [entry, fresh] = holders.by_lease.try_emplace(leases[i].id(), kSpareMark);
        if (fresh) entry->second = TakeLetter(holders.letters, i);
        for (const uint32_t unit : partition.units()) holders.by_unit[unit] = entry->second;
      }
    }
  }

  char Of(const v1::Lease& lease, const v1::Partition& partition) const {
    return devices_.at(partition.device()).by_lease.at(lease.id());
  }

  // A mark for each unit.
  std::string MapOf(const v1::Device& device) const {
    std::string map(device.unit_ids_size(), kFreeMark);
    if (const auto holders = devices_.find(device.id()); holders != devices_.end()) {
      for (int i = 0; i < device.unit_ids_size(); ++i) {
        const auto held = holders->second.by_unit.find(device.unit_ids(i));
        if (held != holders->second.by_unit.end()) map[i] = held->second;
      }
    }
    // Of the units that no listed lease has, the daemon says only how many are free.
    const bool closed = device.state() == v1::DEVICE_STATE_CORDONED ||
                        device.state() == v1::DEVICE_STATE_QUARANTINED;
    uint32_t seen = 0;
    for (auto mark = map.rbegin(); mark != map.rend(); ++mark) {
      if (*mark != kFreeMark) continue;
      if (closed) *mark = kClosedMark;
      if (++seen > device.free_units()) *mark = kOtherwiseHeldMark;
    }
    return map;
  }

 private:
  struct Holders {
    std::string letters;
    std::map<std::string, char> by_lease;
    std::map<uint32_t, char> by_unit;
  };

  static char TakeLetter(std::string& taken, size_t preferred) {
    if (taken.size() == kLetters.size()) return kSpareMark;
    while (absl::StrContains(taken, kLetters[preferred % kLetters.size()])) ++preferred;
    taken += kLetters[preferred % kLetters.size()];
    return taken.back();
  }

  std::map<std::string, Holders> devices_;
};

// "41s", "5m12s", "3h07m" or "12d03h".
std::string Age(absl::Duration duration) {
  const int64_t seconds = std::max<int64_t>(absl::ToInt64Seconds(duration), 0);
  const auto two = [](int64_t large, const char* unit, int64_t small, const char* small_unit) {
    return absl::StrCat(large, unit, absl::Dec(small, absl::kZeroPad2), small_unit);
  };
  if (seconds < 60) return absl::StrCat(seconds, "s");
  if (seconds < 3600) return two(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86400) return two(seconds / 3600, "h", seconds / 60 % 60, "m");
  return two(seconds / 86400, "d", seconds / 3600 % 24, "h");
}

std::string BytesIfKnown(uint64_t bytes) { return bytes == 0 ? "" : FormatBytes(bytes); }

std::map<std::string, std::string> Sorted(
    const google::protobuf::Map<std::string, std::string>& map) {
  return {map.begin(), map.end()};
}

std::string LabelsText(const google::protobuf::Map<std::string, std::string>& labels) {
  return absl::StrJoin(Sorted(labels), ",", absl::PairFormatter("="));
}

bool IsReady(const v1::Device& device) { return device.state() == v1::DEVICE_STATE_READY; }
bool LacksLease(const v1::DeviceProcess& process) { return process.lease_id().empty(); }

// "20/79.5 GiB", or "512 MiB/79.5 GiB".
std::string MemoryHeld(const v1::Device& device) {
  const uint64_t all = device.leasable_memory_bytes();
  const uint64_t held = all - std::min(all, device.free_memory_bytes());
  const std::string whole = FormatBytes(all);
  const std::string part = held == 0 ? "0" : FormatBytes(held);
  return absl::StrCat(absl::StripSuffix(part, whole.substr(whole.find(' '))), "/", whole);
}

Pane DevicePane(const Snapshot& snapshot, const Marks& marks, Style style) {
  Pane pane("devices",
            {{"DEVICE", 0, Fit::kCutMiddle},
             {"NAME", Pane::kExtra, Fit::kCutEnd},
             {"STATE", 2},
             {"HELD", 3},
             {"MEMORY", 4},
             {"BUSY", 5},
             {"UNITS", 1, Fit::kMap}},
            style);
  const auto& busy = snapshot.processes.busy_percent();
  for (const v1::Device& device : snapshot.inventory.devices()) {
    const auto percent = busy.find(device.id());
    pane.Add({device.id(), device.name(), Word(device.state()),
              absl::StrCat(device.units() - device.free_units(), "/", device.units()),
              MemoryHeld(device), percent == busy.end() ? "" : absl::StrCat(percent->second, "%"),
              marks.MapOf(device)},
             IsReady(device) ? Tone::kPlain : Tone::kAlarm);
  }
  return pane;
}

std::string IdleTime(const v1::Lease& lease, absl::Time now) {
  if (!lease.has_last_use_time()) return "";
  const absl::Duration idle = now - ToTime(lease.last_use_time());
  return idle <= absl::ZeroDuration() ? "in use" : Age(idle);
}

std::string NoticeOf(const v1::Lease& lease) {
  if (lease.state() == v1::LEASE_STATE_ENDING) return "ending";
  if (lease.notices().empty()) return "";
  return lease.notices(0).reason() == v1::END_REASON_DRAINED ? "draining" : "preempting";
}

Pane HolderPane(const Snapshot& snapshot, const Marks& marks, Style style) {
  std::map<std::pair<std::string, std::string>, uint64_t> used_bytes;
  for (const v1::DeviceProcess& process : snapshot.processes.processes()) {
    used_bytes[{process.lease_id(), process.device()}] += process.memory_bytes();
  }
  Pane pane("partitions",
            {{"", 1, Fit::kKey},
             {"HOLDER", 0, Fit::kCutEnd},
             {"DEVICE", 2, Fit::kCutMiddle},
             {"UNITS", 5},
             {"MEMORY", 4},
             {"USED", 7},
             {"IDLE", 3},
             {"NOTICE", 6},
             {"LEASE", 8},
             {"LABELS", 9, Fit::kCutEnd}},
            style);
  for (const v1::Lease& lease : snapshot.leases) {
    for (const v1::Partition& partition : lease.partitions()) {
      pane.Add({std::string(1, marks.Of(lease, partition)), lease.owner(), partition.device(),
                absl::StrCat(partition.units_size()), FormatBytes(partition.memory_bytes()),
                BytesIfKnown(used_bytes[{lease.id(), partition.device()}]),
                IdleTime(lease, snapshot.time), NoticeOf(lease), lease.id(),
                LabelsText(lease.labels())});
    }
  }
  return pane;
}

Pane WaiterPane(const Snapshot& snapshot, Style style) {
  Pane pane("waiting",
            {{"#", 1},
             {"WAITING", 0, Fit::kCutEnd},
             {"FOR", 2},
             {"PRIORITY", 4},
             {"REQUEST", 3, Fit::kCutEnd},
             {"REASON", 5, Fit::kCutEnd},
             {"LABELS", Pane::kExtra, Fit::kCutEnd}},
            style);
  for (const v1::Waiter& waiter : snapshot.waiters) {
    pane.Add({absl::StrCat(waiter.position()), waiter.owner(),
              Age(snapshot.time - ToTime(waiter.arrival_time())), absl::StrCat(waiter.priority()),
              waiter.request(), waiter.reason(), LabelsText(waiter.labels())});
  }
  return pane;
}

Pane UnleasedPane(const Snapshot& snapshot, Style style) {
  Pane pane("with no lease",
            {{"NO LEASE", 0},
             {"USER", 1, Fit::kCutEnd},
             {"DEVICE", 2, Fit::kCutMiddle},
             {"MEMORY", 4},
             {"PROGRAM", 3, Fit::kCutEnd}},
            style);
  for (const v1::DeviceProcess& process : snapshot.processes.processes()) {
    if (!LacksLease(process)) continue;
    pane.Add({absl::StrCat("pid ", process.pid()), process.user(), process.device(),
              BytesIfKnown(process.memory_bytes()), process.name()},
             Tone::kAlarm);
  }
  return pane;
}

Pane NotePane(const Snapshot& snapshot, Style style) {
  Pane pane("notes", {{"NOTES", 0, Fit::kCutEnd}}, style);
  if (snapshot.partial) pane.Add({"The daemon is too old to list waiters and processes."});
  if (!snapshot.sees_all) pane.Add({"Other users' leases, requests and processes are not listed."});
  for (const v1::Driver& driver : snapshot.inventory.drivers()) {
    if (driver.state() != v1::DRIVER_STATE_FAILED) continue;
    pane.Add({absl::StrCat("The ", driver.name(), " driver failed: ", driver.reason())});
  }
  for (const v1::Device& device : snapshot.inventory.devices()) {
    if (device.state_reason().empty()) continue;
    pane.Add({absl::StrCat(device.id(), ": ", device.state_reason())});
  }
  for (const auto& [driver, why] : Sorted(snapshot.processes.blind_drivers())) {
    pane.Add({absl::StrCat("Processes on ", driver, " devices are not shown: ", why)});
  }
  return pane;
}

// It counts what a small screen may have no room to list.
std::string Summary(const Snapshot& snapshot) {
  const auto& devices = snapshot.inventory.devices();
  const bool simulated = std::ranges::any_of(devices, &v1::Device::simulated);
  const auto unready = devices.size() - std::ranges::count_if(devices, IsReady);
  const auto unleased = std::ranges::count_if(snapshot.processes.processes(), LacksLease);
  std::string text = Plural(devices.size(), simulated ? "simulated device" : "device");
  if (unready > 0) absl::StrAppend(&text, " (", unready, " not ready)");
  absl::StrAppend(&text, ", ", Plural(snapshot.leases.size(), "lease"));
  if (!snapshot.partial) absl::StrAppend(&text, ", ", snapshot.waiters.size(), " waiting");
  if (unleased > 0) {
    absl::StrAppend(&text, ", ", unleased, unleased == 1 ? " process" : " processes",
                    " with no lease");
  }
  return absl::StrCat(text, absl::FormatTime(" at %H:%M:%S", snapshot.time, absl::LocalTimeZone()));
}

// The lines for each of `panes`, of which the first has the maps. Each that gets any also takes
// `gap` lines.
std::vector<size_t> ShareLines(const std::vector<Pane>& panes, size_t lines, size_t gap) {
  std::vector<size_t> heights(panes.size());
  for (size_t i = 0; i < panes.size(); ++i) {
    const size_t least = std::min(panes[i].full_height(), kLeastPaneLines);
    if (least == 0 || (i > 0 && least + gap > lines)) continue;
    heights[i] = std::min(least, lines - gap);
    lines -= heights[i] + gap;
  }
  const auto grow = [&](size_t i) {
    if (lines == 0 || heights[i] == 0 || heights[i] == panes[i].full_height()) return false;
    ++heights[i];
    --lines;
    return true;
  };
  while (heights[0] < kFirstMapLines && grow(0)) {
  }
  for (size_t before = 0; lines != before;) {
    before = lines;
    for (size_t i = 0; i < panes.size(); ++i) grow(i);
  }
  return heights;
}

}  // namespace

Frame DrawTop(const Snapshot& snapshot, const View& view) {
  const size_t lines = view.lines.value_or(SIZE_MAX);
  Frame frame{.page = lines};
  const auto add = [&](absl::string_view text, Tone tone) {
    if (frame.lines.size() == lines) return;
    frame.lines.push_back(DrawLine(text, view.columns, tone, view.style));
  };
  if (!view.trouble.empty()) add("OUT OF DATE: " + view.trouble, Tone::kAlarm);
  add(Summary(snapshot), Tone::kPlain);

  const Marks marks(snapshot.leases);
  std::vector<Pane> panes;
  panes.push_back(DevicePane(snapshot, marks, view.style));
  panes.push_back(HolderPane(snapshot, marks, view.style));
  panes.push_back(WaiterPane(snapshot, view.style));
  panes.push_back(UnleasedPane(snapshot, view.style));
  panes.push_back(NotePane(snapshot, view.style));

  const bool help = view.lines && lines >= kLeastLinesForHelp;
  const size_t gap = lines >= kLeastLinesForGaps ? 1 : 0;
  const std::vector<size_t> heights =
      ShareLines(panes, lines - frame.lines.size() - (help ? 1 : 0), gap);
  for (size_t i = 0; i < panes.size(); ++i) {
    if (heights[i] == 0) continue;
    frame.lines.resize(frame.lines.size() + gap);
    std::ranges::move(panes[i].Draw(view.columns, heights[i], view.scroll),
                      std::back_inserter(frame.lines));
    const size_t hidden = panes[i].RowsHidden(heights[i]);
    frame.last_scroll = std::max(frame.last_scroll, hidden);
    if (hidden > 0) frame.page = std::min(frame.page, panes[i].RowsShown(heights[i]));
  }
  if (help) {
    frame.lines.resize(lines - 1);
    add(absl::StrCat("q quits", frame.last_scroll > 0 ? ", arrows scroll" : "",
                     "   . free   x closed   - held in another way"),
        Tone::kPlain);
  }
  return frame;
}

}  // namespace devbroker::cli
