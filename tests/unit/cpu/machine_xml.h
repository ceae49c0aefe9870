// Describes machines to hwloc that its synthetic notation can't: those whose cores differ.

#ifndef DEVBROKER_TESTS_UNIT_CPU_MACHINE_XML_H_
#define DEVBROKER_TESTS_UNIT_CPU_MACHINE_XML_H_

#include <cstdint>
#include <string>
#include <vector>

#include "backends/cpu/affinity.h"

namespace devbroker::cpu {

// A part of a machine with at most 32 hardware threads.
struct Hardware {
  std::string type;
  std::string attributes;
  uint32_t online = 0;   // A bit for each hardware thread.
  uint32_t present = 0;  // The offline ones too.
  std::vector<Hardware> parts;
};

// A core with its L1 cache.
Hardware Core(const CpuList& online, const CpuList& offline = {});
Hardware Cache(int level, std::vector<Hardware> parts);

// Each socket is a list of parts, and has a NUMA node of its own.
std::string MachineXml(const std::vector<std::vector<Hardware>>& sockets);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_TESTS_UNIT_CPU_MACHINE_XML_H_
