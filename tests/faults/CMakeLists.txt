find_package(SQLite3 REQUIRED)

devbroker_library(faulty_disk SOURCES faulty_disk.cc DEPS SQLite::SQLite3)

# Tests load this into the daemon. It is never installed.
add_library(faulty_disk_preload MODULE preload.cc)
_devbroker_configure(faulty_disk_preload)
target_link_libraries(faulty_disk_preload PRIVATE devbroker::faulty_disk)
set_target_properties(faulty_disk_preload PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME faults COMMAND ${DEVBROKER_PYTHON} -B -m pytest -q tests/faults/test_faults.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(faults PROPERTIES
  ENVIRONMENT DEVBROKER_BUILD_DIR=${PROJECT_BINARY_DIR}
  DISABLED $<NOT:$<BOOL:${DEVBROKER_PYTHON}>>
  SKIP_REGULAR_EXPRESSION "\n[0-9]+ passed, [0-9]+ skipped in ;No module named '?pytest"
  TIMEOUT 600)
