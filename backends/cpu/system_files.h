// What /proc and /sys say that hwloc does not. `root` is the folder that holds them.

#ifndef DEVBROKER_BACKENDS_CPU_SYSTEM_FILES_H_
#define DEVBROKER_BACKENDS_CPU_SYSTEM_FILES_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace devbroker::cpu {

// The lowest memory limit of the process's control group and its ancestors, in version 1 or 2.
std::optional<uint64_t> CgroupMemoryLimit(const std::filesystem::path& root);

// A CPU's highest clock rate; failing that, the first CPU's present one; failing that, 0.
uint32_t ClockMhz(const std::filesystem::path& root, uint32_t cpu);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_SYSTEM_FILES_H_
