devbroker_test(e2e_library
  SOURCES daemon_process.cc library_contexts_test.cc library_leases_test.cc library_relay.cc
    library_simulation_test.cc library_test.cc
  DEPS devbroker::base devbroker::client)
set_tests_properties(e2e_library PROPERTIES ENVIRONMENT DEVBROKER_BUILD_DIR=${PROJECT_BINARY_DIR})

# The system's packages belong to the system's Python, which need not be the first on PATH.
find_program(DEVBROKER_PYTHON python3 HINTS /usr/bin DOC "A Python with pytest and NumPy")
if(NOT DEVBROKER_PYTHON)
  message(STATUS "No Python: the end-to-end tests of the command line will be skipped")
endif()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^test_(.*)\\.py$" "e2e_\\1" name ${script})
  add_test(NAME ${name} COMMAND ${DEVBROKER_PYTHON} -B -m pytest -q tests/e2e/${script}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT DEVBROKER_BUILD_DIR=${PROJECT_BINARY_DIR}
    DISABLED $<NOT:$<BOOL:${DEVBROKER_PYTHON}>>
    # A script that ran no case has not passed.
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ;No module named '?(pytest|numpy)"
    TIMEOUT 600)
endforeach()
