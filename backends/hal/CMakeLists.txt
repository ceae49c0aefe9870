devbroker_library(hal
  SOURCES device_info.cc tensor.cc
  DEPS devbroker::base)
