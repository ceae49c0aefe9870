# Compiler settings, the output layout and the dependencies that most folders share.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
add_link_options(LINKER:--as-needed)

if(DEVBROKER_SANITIZER)
  set(_sanitize_asan -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  set(_sanitize_fuzz ${_sanitize_asan} -fsanitize=fuzzer-no-link)
  set(_sanitize_tsan -fsanitize=thread)
  if(NOT DEFINED _sanitize_${DEVBROKER_SANITIZER})
    message(FATAL_ERROR "DEVBROKER_SANITIZER is '${DEVBROKER_SANITIZER}'; it must be asan, tsan or fuzz")
  endif()
  # Optimizing instrumented code takes far longer than the tests gain by it. NDEBUG stays, since
  # the system's Abseil and gRPC lay out their types by it.
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -DNDEBUG")
  add_compile_options(${_sanitize_${DEVBROKER_SANITIZER}} -fno-omit-frame-pointer)
  add_link_options(${_sanitize_${DEVBROKER_SANITIZER}})
endif()

# The build tree is laid out like an installation: the daemon finds its drivers relative to itself.
set(DEVBROKER_PROGRAM_DIR bin)
set(DEVBROKER_DRIVER_DIR libexec/devbroker)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
