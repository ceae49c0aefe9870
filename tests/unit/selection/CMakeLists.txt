devbroker_test(selection_test SOURCES selection_test.cc DEPS devbroker::selection)
