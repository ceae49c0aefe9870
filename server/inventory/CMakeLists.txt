devbroker_library(inventory SOURCES inventory.cc DEPS devbroker::drivers)
