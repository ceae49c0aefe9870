find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

devbroker_library(rpc
  SOURCES address.cc buffer_service.cc context_service.cc decision_service.cc decision_watch.cc
    from_api.cc inventory_services.cc job_from_api.cc job_service.cc job_session.cc
    lease_services.cc peers.cc rpc_server.cc to_api.cc unix_listener.cc
  DEPS devbroker::jobs
  PRIVATE_DEPS devbroker::api devbroker::version spdlog::spdlog ${GRPC_REFLECTION})
