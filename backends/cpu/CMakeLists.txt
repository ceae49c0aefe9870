pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.5)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0.3)

devbroker_library(cpu
  SOURCES affinity.cc buffer.cc context.cc device.cc driver.cc kernels.cc nonzero.cc queue.cc
    system_files.cc thread_team.cc tile_coordinates.cc topology.cc
  DEPS devbroker::hal absl::function_ref Threads::Threads
  PRIVATE_DEPS PkgConfig::HIGHWAY PkgConfig::HWLOC)

devbroker_driver(native_cpu devbroker::cpu)
