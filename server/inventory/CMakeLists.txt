pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)

devbroker_library(inventory
  SOURCES allow_list.cc device_tree.cc exposure.cc inventory.cc simulation.cc split.cc words.cc
          written_device.cc yaml_file.cc
  DEPS devbroker::drivers absl::flat_hash_map
  PRIVATE_DEPS absl::flat_hash_set PkgConfig::YAML_CPP)
