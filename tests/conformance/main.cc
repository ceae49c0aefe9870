#include <gtest/gtest.h>

#include "tests/conformance/device_test.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in CMakeLists.txt.
  testing::InitGoogleTest(&argc, argv);
  const int result = RUN_ALL_TESTS();
  devbroker::conformance::DeviceTest::CloseDevice();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  const bool all_skipped = tests.skipped_test_count() > 0 && tests.successful_test_count() == 0;
  return result == 0 && all_skipped ? kSkipped : result;
}
