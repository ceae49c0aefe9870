cmake_minimum_required(VERSION 3.25)
project(devbroker VERSION 0.1.0 LANGUAGES CXX)

option(DEVBROKER_TESTS "Build the tests and benchmarks" ON)
option(DEVBROKER_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Targets)

if(DEVBROKER_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

foreach(folder base proto backends/hal backends/host backends/cpu backends/cuda server client/cpp client/cli
    tests/unit tests/conformance tests/e2e tests/bench)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
