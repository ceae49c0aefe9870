// For the copies of the lessor's sources that planted_bugs.cmake makes.

#ifndef DEVBROKER_TESTS_MODEL_PLANTED_BUG_H_
#define DEVBROKER_TESTS_MODEL_PLANTED_BUG_H_

#include <cstdlib>
#include <string_view>

namespace devbroker {

inline bool IsPlanted(std::string_view bug) {
  static const char* const planted = std::getenv("DEVBROKER_PLANTED_BUG");
  return planted != nullptr && bug == planted;
}

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_MODEL_PLANTED_BUG_H_
