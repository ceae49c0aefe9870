# The types that need no connection.
devbroker_library(client_values
  SOURCES custom_selector.cc tensor.cc
  DEPS devbroker::api_messages absl::span absl::status absl::statusor
  PRIVATE_DEPS devbroker::base)
target_include_directories(devbroker_client_values PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(devbroker_client_values PUBLIC cxx_std_20)

devbroker_library(client
  SOURCES acquisition.cc address.cc buffer.cc chunk_reader.cc client.cc client_access.cc
    client_admin.cc client_contexts.cc client_decisions.cc client_jobs.cc client_leases.cc
    companion.cc connection.cc connection_feeds.cc connection_transfers.cc context.cc
    decision_watch.cc error.cc job.cc job_session.cc lease.cc lease_follower.cc lease_keeper.cc
    lease_watch.cc messages.cc occupation.cc renewer.cc retry.cc row_joiner.cc secrets.cc
    shared_transfer.cc sub_device.cc transfer.cc
  DEPS devbroker::client_values absl::time
  PRIVATE_DEPS devbroker::api devbroker::base devbroker::version)
