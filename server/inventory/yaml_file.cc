#include "server/inventory/yaml_file.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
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
  try {
    StallCheck::Run(text);
    std::vector<YAML::Node> documents;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
    return documents;
  } catch (const YAML::Exception& error) {
    // An allow-list such as *:gpu reads as an alias.
    const bool about_alias =
        absl::StrContains(error.msg, "alias") || absl::StrContains(error.msg, "anchor");
    return FileLine{file, std::max(error.mark.line, 0) + 1}.Refuse(
        "this is not YAML: ", Printable(error.msg),
        about_alias ? absl::StrCat("; ", kQuoteHint) : "");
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
