devbroker_library(selection SOURCES part.cc select.cc selector.cc DEPS devbroker::inventory)
