find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

devbroker_library(kube_slices
  SOURCES slices.cc
  DEPS devbroker::client_values
  PRIVATE_DEPS devbroker::base)

devbroker_program(devbroker-kube
  SOURCES api_server.cc cdi_specs.cc device_plugin.cc dra_plugin.cc extended_resource.cc main.cc
    pod_leases.cc resource_pool.cc rounds.cc socket_server.cc
  DEPS devbroker::base devbroker::client devbroker::kube_slices devbroker::kubelet_api
    devbroker::version CLI11::CLI11 CURL::libcurl nlohmann_json::nlohmann_json spdlog::spdlog)
# Optimizing the templates of CLI11 and the JSON library takes long, and the plugin mostly waits.
target_compile_options(devbroker-kube PRIVATE $<$<CONFIG:Release>:-O1>)
