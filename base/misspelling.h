// Pointing out the mistake in a string that someone has typed.

#ifndef DEVBROKER_BASE_MISSPELLING_H_
#define DEVBROKER_BASE_MISSPELLING_H_

#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace devbroker {

// `text` in quotes and safe to print, with `part` between >> and <<: 'cuda:>>gpx<<'. `part` is a
// view into `text`, and may be empty to show where something is missing. Of a long text, only what
// is near the part is shown.
std::string Marked(absl::string_view text, absl::string_view part);

// The one of `words` that `typed` is most likely a slip for, in any letter case, if any is close.
std::optional<std::string> NearestWord(absl::string_view typed, std::span<const std::string> words);

// "; did you mean 'gpu'?", or nothing if no word is close.
std::string Suggestion(absl::string_view typed, std::span<const std::string> words);

}  // namespace devbroker

#endif  // DEVBROKER_BASE_MISSPELLING_H_
