// What libFuzzer calls.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  devbroker::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
