// Keeps text that came from users harmless in terminals, logs and messages.

#ifndef DEVBROKER_BASE_TEXT_H_
#define DEVBROKER_BASE_TEXT_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace devbroker {

// `text` on one line of valid UTF-8: control characters, direction overrides and bytes that are not
// UTF-8 become escapes such as \n and \x1b.
std::string Printable(absl::string_view text);

// Printable(text) in single quotes, cut short if it is long.
std::string Quote(absl::string_view text);

// `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(absl::string_view text);

// "1 unit" or "2 units".
std::string Plural(uint64_t count, absl::string_view noun);

}  // namespace devbroker

#endif  // DEVBROKER_BASE_TEXT_H_
