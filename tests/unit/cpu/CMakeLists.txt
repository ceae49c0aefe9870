devbroker_test(cpu_test
  SOURCES thread_team_test.cc topology_test.cc
  DEPS devbroker::cpu)

devbroker_test(cpu_instruction_sets_test
  SOURCES instruction_sets.cc kernels_test.cc
  DEPS $<LINK_LIBRARY:WHOLE_ARCHIVE,devbroker_conformance> devbroker::device_test devbroker::cpu
    PkgConfig::HIGHWAY)
