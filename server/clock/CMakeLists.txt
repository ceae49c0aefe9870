devbroker_library(clock SOURCES system_clock.cc DEPS devbroker::base)
