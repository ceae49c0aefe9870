#include "backends/cpu/system_files.h"

#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace devbroker::cpu {
namespace {

using std::filesystem::path;

// Nothing for a file that is missing or says "max".
std::optional<uint64_t> ReadNumber(const path& file) {
  uint64_t number = 0;
  if (std::ifstream(file) >> number) return number;
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> CgroupMemoryLimit(const path& root) {
  std::optional<uint64_t> lowest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "number:controllers:path", with no controllers in version 2.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!unified && !absl::c_linear_search(controllers, "memory")) continue;
    const path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    // In a container the mount may be the group itself, so the walk goes all the way up.
    for (path group = path(fields[2]).relative_path();; group = group.parent_path()) {
      const auto limit =
          ReadNumber(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (limit && (!lowest || *limit < *lowest)) lowest = limit;
      if (group.empty()) break;
    }
  }
  return lowest;
}

uint32_t ClockMhz(const path& root, uint32_t cpu) {
  if (const auto khz = ReadNumber(
          root / absl::StrCat("sys/devices/system/cpu/cpu", cpu, "/cpufreq/cpuinfo_max_freq"))) {
    return static_cast<uint32_t>(*khz / 1000);
  }
  std::ifstream cpuinfo(root / "proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    double mhz = 0;
    if (absl::StartsWith(line, "cpu MHz") &&
        absl::SimpleAtod(line.substr(line.find(':') + 1), &mhz)) {
      return static_cast<uint32_t>(std::lround(mhz));
    }
  }
  return 0;
}

}  // namespace devbroker::cpu
