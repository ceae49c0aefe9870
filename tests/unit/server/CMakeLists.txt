find_package(SQLite3 REQUIRED)

target_sources(server_test PRIVATE
  access_test.cc lending_test.cc lessor_fixture.cc line_test.cc preemption_test.cc programs_test.cc
  reported_failure_test.cc threads_test.cc upheaval_test.cc)
target_link_libraries(server_test PRIVATE devbroker::access devbroker::wire SQLite::SQLite3 spdlog::spdlog)
target_compile_definitions(server_test PRIVATE
  DEVBROKER_CPU_DRIVER="$<TARGET_FILE:devbroker-driver-native_cpu>")
add_dependencies(server_test devbroker-driver-native_cpu)
