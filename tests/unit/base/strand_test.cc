#include "base/strand.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace devbroker {
namespace {

TEST(Strand, RunsANestedTaskAfterTheOneThatQueuedIt) {
  Strand strand;
  std::vector<int> order;
  strand.Run([&] {
    strand.Wrap([&](int value) { order.push_back(value); })(2);
    order.push_back(1);
  });
  EXPECT_THAT(order, testing::ElementsAre(1, 2));
}

TEST(Strand, LosesNoTaskOfManyThreads) {
  Strand strand;
  int count = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 20'000; ++i) strand.Run([&] { ++count; });
      });
    }
  }
  EXPECT_EQ(count, 80'000);
}

}  // namespace
}  // namespace devbroker
