# tools/bench.py runs it from build/tests/.
_devbroker_executable(bench_client tests SOURCES bench_client.cc DEPS devbroker::client)
