#ifndef DEVBROKER_TESTS_FUZZ_MACHINE_H_
#define DEVBROKER_TESTS_FUZZ_MACHINE_H_

#include "server/inventory/inventory.h"
#include "server/inventory/simulation.h"

namespace devbroker::server {

// Several back ends and types, sub-devices two deep, and one card under two drivers.
inline const Simulation& MixedMachine() {
  static const auto* const machine = new Simulation(ParseSimulation(R"(devices:
      - {id: host, backend: native_cpu, type: cpu, units: 8, memory: 64GiB}
      - {id: gpu0, backend: cuda, type: gpu, units: 16, memory: 16GiB, aspects: [fp64]}
      - {id: twin, backend: opencl, type: gpu, units: 1, hardware_id: gpu0}
      - {id: xe, backend: level_zero, type: gpu, units: 8, sub_devices: [
          {id: xe.0, sub_devices: [{id: xe.0.0}, {id: xe.0.1}]}, {id: xe.1}]}
      - {id: fpga0, backend: opencl, type: accelerator, units: 1})",
                                                                    "the mixed machine")
                                                        .value());
  return *machine;
}

// All of it, at every level.
inline const Inventory& MixedInventory() {
  static const auto* const inventory = new Inventory(
      MixedMachine(), 0, ParseAllowList("*:*,*.*,*.*.*", BackendWords(MixedMachine())).value());
  return *inventory;
}

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_FUZZ_MACHINE_H_
