find_package(SQLite3 3.38 REQUIRED)

devbroker_library(store
  SOURCES access_rows.cc committer.cc database.cc decision_reads.cc decision_rows.cc device_rows.cc
    draft.cc history.cc inspection.cc lease_rows.cc packed_candidates.cc schema.cc state_file.cc
    store.cc usage_rows.cc
  DEPS devbroker::clock devbroker::selection absl::flat_hash_map absl::function_ref
  PRIVATE_DEPS SQLite::SQLite3 spdlog::spdlog)
