devbroker_library(leases
  SOURCES admission.cc audience.cc decision_log.cc lease.cc lease_table.cc ledger.cc lending.cc
    lessor.cc notices.cc pass.cc plan.cc quota.cc upheaval.cc
  DEPS devbroker::clock devbroker::selection devbroker::store absl::node_hash_map
  PRIVATE_DEPS spdlog::spdlog)
