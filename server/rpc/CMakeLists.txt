find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

# The checks of requests need no gRPC, so the fuzzers can have them alone.
devbroker_library(requests
  SOURCES from_api.cc job_from_api.cc
  DEPS devbroker::api_messages devbroker::jobs)

devbroker_library(rpc
  SOURCES address.cc admin_service.cc buffer_service.cc companion_service.cc companions.cc
    context_service.cc decision_service.cc decision_watch.cc drain_stream.cc gate.cc handover.cc
    health_service.cc inventory_services.cc job_service.cc job_session.cc lease_service.cc
    lease_streams.cc local_jobs.cc peers.cc rpc_server.cc seats.cc socket_listener.cc tls.cc
    to_api.cc token_service.cc transfer_stream.cc usage_service.cc
  DEPS devbroker::access devbroker::health devbroker::jobs
  PRIVATE_DEPS devbroker::api devbroker::health_api devbroker::meters devbroker::requests
    devbroker::version spdlog::spdlog ${GRPC_REFLECTION})
