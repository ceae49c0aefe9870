# What both ends of the driver protocol need; the daemon links this too.
devbroker_library(wire
  SOURCES wire.cc
  DEPS devbroker::hal devbroker::driver_messages)

devbroker_library(host
  SOURCES budget_group.cc memory_pool.cc nonzero.cc served_context.cc service.cc traced_queue.cc
  DEPS devbroker::wire absl::cleanup)

devbroker_library(driver_main SOURCES main.cc DEPS devbroker::host)
