find_package(spdlog REQUIRED GLOBAL)
find_package(CLI11 REQUIRED)

pkg_check_modules(PROMETHEUS_CORE REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
pkg_check_modules(PROMETHEUS_PULL REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-pull)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

foreach(folder clock drivers inventory selection programs store leases access health mps jobs metrics
    rpc daemon)
  add_subdirectory(${folder})
endforeach()

devbroker_program(devbrokerd
  SOURCES main.cc
  DEPS devbroker::daemon devbroker::version absl::synchronization CLI11::CLI11 PkgConfig::SYSTEMD)
