devbroker_library(daemon
  SOURCES config_file.cc daemon.cc logging.cc settings.cc
  DEPS devbroker::rpc spdlog::spdlog
  PRIVATE_DEPS PkgConfig::YAML_CPP)
target_compile_definitions(devbroker_daemon PRIVATE DEVBROKER_DRIVER_DIR="${DEVBROKER_DRIVER_DIR}")
