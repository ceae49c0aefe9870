# tools/bench.py runs these three from build/tests/.
_devbroker_executable(bench_client tests SOURCES bench_client.cc DEPS devbroker::client)
_devbroker_executable(bench_library tests
  SOURCES bench_library.cc
  DEPS devbroker::client absl::synchronization)
devbroker_proto_library(etcd_api peers
  MESSAGES etcd
  SERVICES etcd
  DEPS protobuf::libprotobuf PkgConfig::GRPC)
_devbroker_executable(bench_grpc tests
  SOURCES bench_grpc.cc
  DEPS devbroker::api devbroker::etcd_api absl::synchronization)

find_package(benchmark REQUIRED)
_devbroker_executable(selection_bench tests
  SOURCES selection_bench.cc
  DEPS devbroker::leases benchmark::benchmark)

_devbroker_executable(load_bench tests
  SOURCES load_bench.cc ../e2e/daemon_process.cc
  DEPS devbroker::api)
