devbroker_library(inventory SOURCES inventory.cc split.cc DEPS devbroker::drivers)
