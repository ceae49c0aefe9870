find_package(SQLite3 3.38 REQUIRED)

devbroker_library(store
  SOURCES database.cc decision_reads.cc decision_rows.cc history.cc lease_rows.cc schema.cc store.cc
  DEPS devbroker::clock devbroker::selection absl::flat_hash_map absl::function_ref
  PRIVATE_DEPS SQLite::SQLite3 spdlog::spdlog)
