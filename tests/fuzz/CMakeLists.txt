# With DEVBROKER_SANITIZER=fuzz these are libFuzzer's programs. In any other build, each is a test
# that replays its folder of inputs: the seeds, and all that fuzzing has found.
add_custom_target(fuzzers)

function(_devbroker_fuzzer name)
  if(DEVBROKER_SANITIZER STREQUAL fuzz)
    _devbroker_executable(fuzz_${name} tests SOURCES ${name}_fuzzer.cc entry.cc DEPS ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    _devbroker_executable(fuzz_${name} tests SOURCES ${name}_fuzzer.cc replay.cc DEPS ${ARGN})
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
  endif()
  add_dependencies(fuzzers fuzz_${name})
endfunction()

_devbroker_fuzzer(allow_list devbroker::inventory)
_devbroker_fuzzer(filter devbroker::selection)
_devbroker_fuzzer(npy devbroker::cli_parsers)
_devbroker_fuzzer(quantity devbroker::cli_parsers)
_devbroker_fuzzer(request devbroker::requests)
