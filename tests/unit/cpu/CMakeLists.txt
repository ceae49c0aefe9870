devbroker_test(cpu_test
  SOURCES thread_team_test.cc topology_test.cc
  DEPS devbroker::cpu)

devbroker_test(cpu_instruction_sets_test
  SOURCES instruction_sets.cc kernels_test.cc
  DEPS $<LINK_LIBRARY:WHOLE_ARCHIVE,devbroker_conformance> devbroker::device_test devbroker::cpu
    PkgConfig::HIGHWAY)
# It takes minutes under ThreadSanitizer, and what it varies is the instructions, not the threads.
set_property(TEST cpu_instruction_sets_test PROPERTY LABELS "")

devbroker_test(cpu_split_test
  SOURCES machine_xml.cc split_test.cc
  DEPS devbroker::cpu devbroker::inventory absl::str_format)

devbroker_test(cpu_proxy_test SOURCES proxy_test.cc DEPS devbroker::drivers devbroker::wire)
target_compile_definitions(cpu_proxy_test PRIVATE
  DEVBROKER_CPU_DRIVER="$<TARGET_FILE:devbroker-driver-native_cpu>")
add_dependencies(cpu_proxy_test devbroker-driver-native_cpu)
