devbroker_test(inventory_test
  SOURCES allow_list_test.cc inventory_test.cc simulation_test.cc
  DEPS devbroker::inventory)

devbroker_test(settings_test SOURCES settings_test.cc DEPS devbroker::daemon)
