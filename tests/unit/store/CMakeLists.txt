devbroker_test(store_test
  SOURCES failing_disk_test.cc history_test.cc state_file_test.cc store_test.cc
  DEPS devbroker::faulty_disk devbroker::store spdlog::spdlog)

set(DUMP ${CMAKE_CURRENT_SOURCE_DIR}/format_1.sql)
set_source_files_properties(state_file_test.cc PROPERTIES COMPILE_DEFINITIONS FORMAT_1="${DUMP}")
