// What the programs that tools/bench.py runs have in common.

#ifndef DEVBROKER_TESTS_BENCH_TIMING_H_
#define DEVBROKER_TESTS_BENCH_TIMING_H_

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace devbroker {

[[noreturn]] inline void Fail(absl::string_view why) {
  std::cerr << why << '\n';
  std::_Exit(1);
}

inline uint64_t Number(const std::string& text) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) Fail(text + " is not a number");
  return number;
}

template <typename Work>
double SecondsFor(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Prints a line of what `sample` returns in so many runs, after a tenth as many to warm up.
template <typename Sample>
void PrintSamples(uint64_t runs, const Sample& sample) {
  for (uint64_t i = 0; i <= runs / 10; ++i) sample();
  std::vector<double> samples(runs);
  for (double& one : samples) one = sample();
  std::cout << absl::StrJoin(samples, " ") << '\n' << std::flush;
}

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_BENCH_TIMING_H_
