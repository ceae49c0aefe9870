devbroker_library(leases
  SOURCES admission.cc decision_log.cc lease.cc lease_table.cc ledger.cc lessor.cc plan.cc
  DEPS devbroker::clock devbroker::selection devbroker::store absl::node_hash_map
  PRIVATE_DEPS spdlog::spdlog)
