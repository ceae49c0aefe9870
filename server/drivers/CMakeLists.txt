devbroker_library(drivers
  SOURCES child.cc context_proxy.cc device_driver.cc discovery.cc driver_process.cc
    reported_calls.cc segment.cc
  DEPS devbroker::hal
  PRIVATE_DEPS devbroker::wire absl::cleanup spdlog::spdlog)
