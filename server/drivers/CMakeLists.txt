devbroker_library(drivers
  SOURCES call_deadlines.cc child.cc context_proxy.cc device_driver.cc discovery.cc
    driver_process.cc reported_calls.cc segment.cc
  DEPS devbroker::clock devbroker::hal
  PRIVATE_DEPS devbroker::wire absl::cleanup spdlog::spdlog)
