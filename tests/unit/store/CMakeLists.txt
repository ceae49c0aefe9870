devbroker_test(store_test SOURCES store_test.cc DEPS devbroker::store)
