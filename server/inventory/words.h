// The words that the allow-list, selectors and simulation files share.

#ifndef DEVBROKER_SERVER_INVENTORY_WORDS_H_
#define DEVBROKER_SERVER_INVENTORY_WORDS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "backends/hal/device_info.h"

namespace devbroker::server {

// The type that one of TypeWords() names. "fpga" is an accelerator.
std::optional<hal::DeviceType> TypeNamed(absl::string_view lower);

// The value of a word that is only ASCII digits, if it is at most 2147483647.
std::optional<uint32_t> NumberIn(absl::string_view word);

// Whether a word is one or more ASCII digits, whatever their value.
bool IsDigits(absl::string_view word);

std::span<const std::string> TypeWords();
// The aspects of SYCL 2020.
std::span<const std::string> AspectNames();
std::span<const std::string> SyclBackends();

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_WORDS_H_
