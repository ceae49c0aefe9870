# tools/bench.py runs it from build/tests/.
_devbroker_executable(bench_client tests SOURCES bench_client.cc DEPS devbroker::client)

find_package(benchmark REQUIRED)
_devbroker_executable(selection_bench tests
  SOURCES selection_bench.cc
  DEPS devbroker::leases benchmark::benchmark)

_devbroker_executable(load_bench tests
  SOURCES load_bench.cc ../e2e/daemon_process.cc
  DEPS devbroker::api)
