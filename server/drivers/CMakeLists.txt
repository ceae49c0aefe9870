devbroker_library(drivers
  SOURCES call_deadlines.cc child.cc context_proxy.cc device_driver.cc discovery.cc
    driver_process.cc process_facts.cc reported_calls.cc reported_failure.cc segment.cc
    short_run.cc surveyor.cc
  DEPS devbroker::clock devbroker::hal
  PRIVATE_DEPS devbroker::wire absl::cleanup spdlog::spdlog)
