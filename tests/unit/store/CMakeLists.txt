devbroker_test(store_test SOURCES history_test.cc store_test.cc DEPS devbroker::store)
