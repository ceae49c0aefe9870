find_package(SQLite3 REQUIRED)

# It links with nothing: the model shares no code with the server.
devbroker_library(model SOURCES grants.cc model.cc)

devbroker_library(simulation
  SOURCES clients.cc simulation.cc translation.cc
  DEPS devbroker::leases devbroker::model SQLite::SQLite3 spdlog::spdlog)

add_library(model_main OBJECT main.cc)
_devbroker_configure(model_main)
target_link_libraries(model_main PUBLIC devbroker::simulation)

_devbroker_executable(model_test tests DEPS model_main)
add_test(NAME model_test COMMAND model_test)
set_tests_properties(model_test PROPERTIES TIMEOUT 1200)
devbroker_core_test(model_test)

include(planted_bugs.cmake)
