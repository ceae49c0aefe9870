# The four kinds of target in this project. Each takes SOURCES and DEPS.

function(_devbroker_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wnon-virtual-dtor
    # GCC 12 misreads std::string concatenation as an overlapping copy.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
    $<$<BOOL:${DEVBROKER_WERROR}>:-Werror>)
endfunction()

function(_devbroker_executable target folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${target} ${ARG_SOURCES})
  _devbroker_configure(${target})
  target_link_libraries(${target} PRIVATE ${ARG_DEPS})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

# A static library `devbroker_NAME`, known to its users as `devbroker::NAME`.
function(devbroker_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS;PRIVATE_DEPS" ${ARGN})
  add_library(devbroker_${name} STATIC ${ARG_SOURCES})
  add_library(devbroker::${name} ALIAS devbroker_${name})
  _devbroker_configure(devbroker_${name})
  target_link_libraries(devbroker_${name} PUBLIC ${ARG_DEPS} PRIVATE ${ARG_PRIVATE_DEPS})
endfunction()

# All that `cmake --install` needs.
add_custom_target(installables)

# A program that users run.
function(devbroker_program name)
  _devbroker_executable(${name} ${DEVBROKER_PROGRAM_DIR} ${ARGN})
  install(TARGETS ${name} RUNTIME DESTINATION ${DEVBROKER_PROGRAM_DIR} COMPONENT runtime)
  add_dependencies(installables ${name})
endfunction()

# The program `devbroker-driver-BACKEND`, made of the shared `main` and the library that defines
# hal::MakeDriver().
function(devbroker_driver backend library)
  _devbroker_executable(devbroker-driver-${backend} ${DEVBROKER_DRIVER_DIR}
    SOURCES $<TARGET_OBJECTS:devbroker_driver_main>
    DEPS devbroker::host ${library})
  install(TARGETS devbroker-driver-${backend}
    RUNTIME DESTINATION ${DEVBROKER_DRIVER_DIR} COMPONENT runtime)
  add_dependencies(installables devbroker-driver-${backend})
endfunction()

# The tests that ThreadSanitizer can judge: it can't see the locks inside the system's gRPC.
add_custom_target(core_tests)
function(devbroker_core_test name)
  add_dependencies(core_tests ${name})
  set_property(TEST ${name} APPEND PROPERTY LABELS core)
endfunction()

# A GoogleTest program in build/tests/, run by CTest as one test.
function(devbroker_test name)
  _devbroker_executable(${name} tests ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(NOT ARGN MATCHES "devbroker::(api|cli|client|daemon|rpc)(;|$)")
    devbroker_core_test(${name})
  endif()
endfunction()
