#include "server/inventory/yaml_file.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/quantity.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// On a stray comma between documents, YAML::LoadAll() makes empty ones until memory runs out. A
// pass that builds nothing sees that the parser has stopped moving.
class StallCheck final : public YAML::EventHandler {
 public:
  static void Run(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (StallCheck check; parser.HandleNextDocument(check);) continue;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "there is a stray character");
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

constexpr absl::string_view kQuoteHint = "put a value that starts with '*' or '!' in quotes";

// The end of a complaint about the syntax at `line`, since yaml-cpp's own words name no cause.
std::string LikelyCause(absl::string_view text, int line, absl::string_view complaint) {
  // An allow-list such as *:gpu reads as an alias.
  if (absl::StrContains(complaint, "alias") || absl::StrContains(complaint, "anchor")) {
    return absl::StrCat("; ", kQuoteHint);
  }
  const bool is_json = absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{");
  int number = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n')) {
    if (++number > line) break;
    const auto on_line = [&](const char* what) { return absl::StrCat("; line ", number, what); };
    const absl::string_view rest = absl::StripLeadingAsciiWhitespace(whole);
    if (absl::StartsWith(rest, "#")) continue;
    if (absl::StartsWith(rest, "```")) return on_line(" is a Markdown fence; remove it");
    if (absl::StartsWith(rest, "//")) return on_line(" starts with //, and comments start with #");
    if (absl::StartsWith(rest, "\u00a0") || absl::StrContains(rest, ":\u00a0")) {
      return on_line(" has a no-break space; use a plain one");
    }
    const absl::string_view indent = whole.substr(0, whole.size() - rest.size());
    if (!is_json && !rest.empty() && absl::StrContains(indent, '\t')) {
      return on_line(" is indented with a tab; use spaces");
    }
  }
  return "";
}

// The code of the escape \uXXXX that starts `text`, or 0.
uint32_t EscapedCode(absl::string_view text) {
  uint32_t code = 0;
  const bool valid = text.size() >= 6 && absl::StartsWith(text, "\\u") &&
                     absl::SimpleHexAtoi(text.substr(2, 4), &code);
  return valid ? code : 0;
}

// JSON escapes a character past U+FFFF as two halves, which yaml-cpp refuses.
std::string JoinSurrogates(absl::string_view text) {
  std::string joined;
  while (!text.empty()) {
    const uint32_t high = EscapedCode(text) - 0xd800;
    const uint32_t low = EscapedCode(absl::ClippedSubstr(text, 6)) - 0xdc00;
    if (high < 0x400 && low < 0x400) {
      absl::StrAppend(&joined, "\\U", absl::Hex(0x10000 + (high << 10) + low, absl::kZeroPad8));
      text.remove_prefix(12);
    } else {
      const size_t length = absl::StartsWith(text, "\\\\") ? 2 : 1;
      joined.append(text.data(), length);
      text.remove_prefix(length);
    }
  }
  return joined;
}

}  // namespace

FileLine LineOf(const std::string& file, const YAML::Node& node) {
  return {file, std::max(node.Mark().line, 0) + 1};
}

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, absl::string_view what,
                                         size_t max_bytes) {
  std::string text(max_bytes + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(stream.gcount());
  if (stream.eof()) return text;
  const std::string cause =
      text.size() > max_bytes ? "it is over " + FormatBytes(max_bytes) : std::strerror(errno);
  return Error(reason::kBadRequest, "can't read ", what, " ", Quote(file.string()), ": ", cause);
}

absl::StatusOr<std::vector<YAML::Node>> ParseYaml(std::string text, const std::string& file) {
  // YAML lets a lone CR end a line. yaml-cpp does not, and would take the file for one comment.
  if (!absl::StrContains(text, '\n')) std::ranges::replace(text, '\r', '\n');
  text = JoinSurrogates(text);
  try {
    StallCheck::Run(text);
    std::vector<YAML::Node> documents;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
    return documents;
  } catch (const YAML::Exception& error) {
    const FileLine place{file, std::max(error.mark.line, 0) + 1};
    return place.Refuse("this is not YAML: ", Printable(error.msg),
                        LikelyCause(text, place.line, error.msg));
  }
}

absl::StatusOr<std::string> PlainValue(const YAML::Node& value, absl::string_view key,
                                       const FileLine& place) {
  // Without quotes, the first term of "!cuda:0; !hip:0" would be dropped as a tag.
  if (value.Tag().size() > 1 && value.Tag()[0] == '!') {
    return place.Refuse(key, ": ", Quote(value.Tag()), " reads as a YAML tag; ", kQuoteHint);
  }
  if (!value.IsScalar()) return place.Refuse(key, " needs one plain value");
  return value.Scalar();
}

}  // namespace devbroker::server
