devbroker_test(base_test
  SOURCES base/misspelling_test.cc base/quantity_test.cc base/strand_test.cc base/text_test.cc
  DEPS devbroker::base)

devbroker_test(server_test
  SOURCES server/data_path_test.cc server/lessor_test.cc
  DEPS devbroker::jobs)

add_subdirectory(client)
add_subdirectory(cpu)
add_subdirectory(health)
add_subdirectory(inventory)
add_subdirectory(selection)
add_subdirectory(server)
add_subdirectory(store)
