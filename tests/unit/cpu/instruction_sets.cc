// Repeats the conformance suite, which is linked in beside this file, for each instruction set that
// the processor and the kernels have in common.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "backends/cpu/kernels.h"

namespace devbroker::cpu {
namespace {

// Leaves the kernels only `target` and lesser ones. Better targets have lower bits.
void LimitTo(int64_t target) { hwy::DisableTargets(target - 1); }

class InstructionSetSwitch : public testing::EmptyTestEventListener {
 public:
  InstructionSetSwitch() {
    std::set<std::string> seen;
    for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
      LimitTo(left & -left);
      if (seen.insert(InstructionSet()).second) targets_.push_back(left & -left);
    }
    GTEST_FLAG_SET(repeat, static_cast<int>(targets_.size()));
  }

  void OnTestIterationStart(const testing::UnitTest& /*tests*/, int iteration) override {
    LimitTo(targets_[iteration % targets_.size()]);
    std::cout << "Instruction set: " << InstructionSet() << "\n";
  }

 private:
  std::vector<int64_t> targets_;
};

}  // namespace
}  // namespace devbroker::cpu

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // GoogleTest owns its listeners.
  testing::UnitTest::GetInstance()->listeners().Append(new devbroker::cpu::InstructionSetSwitch);
  return RUN_ALL_TESTS();
}
