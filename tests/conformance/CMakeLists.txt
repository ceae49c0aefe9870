# The fixture and the reference.
devbroker_library(device_test
  SOURCES device_test.cc harness.cc reference.cc
  DEPS devbroker::hal GTest::gmock)

# The suite knows no back end, so it is compiled once for them all.
devbroker_library(conformance
  SOURCES add_scalar_test.cc budget_test.cc coordinates_test.cc driver_test.cc huge_test.cc
    job_test.cc marking_test.cc metered_driver.cc residue_test.cc service_fixture.cc
    service_test.cc
  DEPS devbroker::device_test devbroker::host)

# A test program that CTest reports as skipped when there is no device. It takes SOURCES and DEPS,
# and the library that defines hal::MakeDriver().
function(devbroker_device_test name library)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  _devbroker_executable(${name} tests
    SOURCES ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/main.cc ${ARG_SOURCES}
    DEPS ${ARG_DEPS} devbroker::device_test ${library})
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_on_device.sh $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

function(devbroker_conformance backend library)
  if(TARGET ${library})
    devbroker_device_test(conformance_${backend} ${library}
      DEPS $<LINK_LIBRARY:WHOLE_ARCHIVE,devbroker_conformance>)
  endif()
endfunction()

devbroker_conformance(native_cpu devbroker_cpu)
devbroker_conformance(cuda devbroker_cuda)

include(cuda_tests.cmake OPTIONAL)
