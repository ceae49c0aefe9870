// What nonzero must give, computed the slow and obvious way, and inputs to give it.

#ifndef DEVBROKER_TESTS_CONFORMANCE_REFERENCE_H_
#define DEVBROKER_TESTS_CONFORMANCE_REFERENCE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/hal/tensor.h"

namespace devbroker::conformance {

using Bytes = std::vector<std::byte>;

// The elements of a tensor, without a shape.
struct Input {
  hal::DataType type = hal::DataType::kBool;
  Bytes bytes;

  uint64_t elements() const;
};

std::vector<hal::DataType> AllTypes();

// One type of each element width.
std::vector<hal::DataType> TypesOfEachWidth();

// The size of an element, known without asking the HAL.
size_t SizeOf(hal::DataType type);

uint64_t ElementsOf(const hal::Shape& shape);

// The indices of the elements whose value, as a number of the input's type, is not zero.
std::vector<uint64_t> HitsOf(const Input& input);

// A row of coordinates in `shape` for each of the row-major indices `origin + hits[i]`.
std::vector<int64_t> CoordinatesOf(std::span<const uint64_t> hits, const hal::Shape& shape,
                                   uint64_t origin = 0);

// An input in which about `density` of the elements are hits. Zeros take every form that the type
// has, and a hit has a single bit more, which is the easiest kind to miss.
Input RandomInput(hal::DataType type, uint64_t elements, double density, uint64_t seed = 1);

}  // namespace devbroker::conformance

#endif  // DEVBROKER_TESTS_CONFORMANCE_REFERENCE_H_
