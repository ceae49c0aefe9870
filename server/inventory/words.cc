#include "server/inventory/words.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace devbroker::server {

std::optional<hal::DeviceType> TypeNamed(absl::string_view lower) {
  if (lower == "cpu") return hal::DeviceType::kCpu;
  if (lower == "gpu") return hal::DeviceType::kGpu;
  if (lower == "accelerator" || lower == "fpga") return hal::DeviceType::kAccelerator;
  return std::nullopt;
}

std::optional<uint32_t> NumberIn(absl::string_view word) {
  if (int32_t number = 0; IsDigits(word) && absl::SimpleAtoi(word, &number)) return number;
  return std::nullopt;
}

bool IsDigits(absl::string_view word) {
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
}

// The lists are never destroyed, since a call may still be reading one when the program exits.

std::span<const std::string> TypeWords() {
  static const auto& words = *new std::vector<std::string>{"gpu", "cpu", "accelerator", "fpga"};
  return words;
}

std::span<const std::string> AspectNames() {
  static const auto& words = *new std::vector<std::string>{
      "cpu",
      "gpu",
      "accelerator",
      "custom",
      "emulated",
      "host_debuggable",
      "fp16",
      "fp64",
      "atomic64",
      "image",
      "online_compiler",
      "online_linker",
      "queue_profiling",
      "usm_device_allocations",
      "usm_host_allocations",
      "usm_atomic_host_allocations",
      "usm_shared_allocations",
      "usm_atomic_shared_allocations",
      "usm_system_allocations",
  };
  return words;
}

std::span<const std::string> SyclBackends() {
  static const auto& words =
      *new std::vector<std::string>{"level_zero", "opencl", "cuda", "hip", "native_cpu"};
  return words;
}

}  // namespace devbroker::server
