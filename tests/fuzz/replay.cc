// Runs a target on each file in a folder, in a build that has no libFuzzer.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/fuzz/fuzzing.h"

int main(int argc, char** argv) {
  devbroker::Require(argc == 2 && !std::filesystem::is_empty(argv[1]),
                     "there is a folder of inputs");
  for (const auto& file : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << file.path() << '\n';
    std::ostringstream input;
    input << std::ifstream(file.path(), std::ios::binary).rdbuf();
    devbroker::Fuzz(input.str());
  }
}
