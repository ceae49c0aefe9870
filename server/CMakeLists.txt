find_package(spdlog REQUIRED GLOBAL)
find_package(CLI11 REQUIRED)

foreach(folder clock drivers inventory selection store leases health jobs rpc daemon)
  add_subdirectory(${folder})
endforeach()

devbroker_program(devbrokerd SOURCES main.cc DEPS devbroker::daemon devbroker::version CLI11::CLI11)
