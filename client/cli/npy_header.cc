#include "client/cli/npy_header.h"

#include <array>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/exit_code.h"

namespace devbroker::cli {
namespace {

constexpr std::array<std::pair<absl::string_view, v1::DataType>, 15> kTypes = {{
    {"b1", v1::DATA_TYPE_BOOL},
    {"?", v1::DATA_TYPE_BOOL},
    {"i1", v1::DATA_TYPE_INT8},
    {"i2", v1::DATA_TYPE_INT16},
    {"i4", v1::DATA_TYPE_INT32},
    {"i8", v1::DATA_TYPE_INT64},
    {"u1", v1::DATA_TYPE_UINT8},
    {"u2", v1::DATA_TYPE_UINT16},
    {"u4", v1::DATA_TYPE_UINT32},
    {"u8", v1::DATA_TYPE_UINT64},
    {"f2", v1::DATA_TYPE_FLOAT16},
    {"f4", v1::DATA_TYPE_FLOAT32},
    {"f8", v1::DATA_TYPE_FLOAT64},
    {"c8", v1::DATA_TYPE_COMPLEX64},
    {"c16", v1::DATA_TYPE_COMPLEX128},
}};

// `code` is `descr` without its byte order.
absl::Status UnsupportedType(absl::string_view descr, absl::string_view code) {
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") {
    return Error(kBadFile, "it holds long double numbers (", Quote(descr),
                 "), whose format depends on the machine; convert them to ",
                 code[0] == 'f' ? "float64" : "complex128");
  }
  constexpr std::array<std::pair<absl::string_view, absl::string_view>, 5> kKinds = {{
      {"O", "pickled Python objects"},
      {"SUa", "strings"},
      {"M", "datetimes"},
      {"m", "timedeltas"},
      {"V", "raw bytes"},
  }};
  for (const auto& [letters, kind] : kKinds) {
    if (!code.empty() && absl::StrContains(letters, code[0])) {
      return Error(kBadFile, "it holds ", kind, " (", Quote(descr),
                   "), not numbers; save an array of a numeric type");
    }
  }
  return Error(kBadFile, "its element type ", Quote(descr), " is not a known numeric type");
}

absl::Status SetType(absl::string_view descr, v1::TensorSpec& spec) {
  absl::string_view code = descr;
  if (!code.empty() && absl::StrContains("<>|=", code[0])) code.remove_prefix(1);
  for (const auto& [name, type] : kTypes) {
    if (name != code) continue;
    spec.set_data_type(type);
    spec.set_big_endian(descr[0] == '>');
    return absl::OkStatus();
  }
  return UnsupportedType(descr, code);
}

// Reads the few Python literals that a header has, as Python 2 or 3 writes them.
class HeaderParser {
 public:
  explicit HeaderParser(absl::string_view text) : rest_(text) {}

  absl::StatusOr<v1::TensorSpec> Parse() {
    if (!Take("{")) return Expected("'{'");
    std::set<absl::string_view> keys;
    while (!Take("}")) {
      ASSIGN_OR_RETURN(const absl::string_view key, String());
      if (!keys.insert(key).second) return Error(kBadFile, "its header has ", Quote(key), " twice");
      if (!Take(":")) return Expected("':'");
      RETURN_IF_ERROR(Value(key));
      if (!Take(",") && !Sees("}")) return Expected("',' or '}'");
    }
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Expected("the end");
    for (const absl::string_view key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) return Error(kBadFile, "its header lacks ", Quote(key));
    }
    return spec_;
  }

 private:
  absl::Status Value(absl::string_view key) {
    if (key == "shape") return Shape();
    if (key == "descr") {
      if (Sees("[") || Sees("(")) {
        return Error(kBadFile, "it holds a structured array; save one numeric field of it");
      }
      ASSIGN_OR_RETURN(const absl::string_view descr, String());
      return SetType(descr, spec_);
    }
    if (key == "fortran_order") {
      spec_.set_column_major(Take("True"));
      return spec_.column_major() || Take("False") ? absl::OkStatus() : Expected("True or False");
    }
    return Error(kBadFile, "its header has the unknown key ", Quote(key));
  }

  absl::Status Shape() {
    if (!Take("(")) return Expected("a shape in parentheses");
    while (!Take(")")) {
      if (Sees("-")) return Error(kBadFile, "its shape has a negative dimension");
      const absl::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (digits.empty()) return Expected("a dimension");
      int64_t extent = 0;
      if (!absl::SimpleAtoi(digits, &extent)) {
        return Error(kBadFile, "its shape's dimension ", Quote(digits), " is too large");
      }
      spec_.add_shape(extent);
      rest_.remove_prefix(digits.size());
      absl::ConsumePrefix(&rest_, "L");
      if (!Take(",") && !Sees(")")) return Expected("',' or ')'");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::string_view> String() {
    if (Sees("u'") || Sees("u\"")) rest_.remove_prefix(1);
    const size_t end = Sees("'") || Sees("\"") ? rest_.find(rest_[0], 1) : absl::string_view::npos;
    if (end == absl::string_view::npos) return Expected("a string");
    const absl::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  // Both skip spaces first.
  bool Sees(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::StartsWith(rest_, token);
  }
  bool Take(absl::string_view token) { return Sees(token) && absl::ConsumePrefix(&rest_, token); }

  absl::Status Expected(absl::string_view what) const {
    constexpr size_t kShownBytes = 24;
    const absl::string_view found = absl::StripAsciiWhitespace(rest_).substr(0, kShownBytes);
    return Error(kBadFile, "its header is malformed: expected ", what, " at ",
                 found.empty() ? "its end" : Quote(found));
  }

  absl::string_view rest_;
  v1::TensorSpec spec_;
};

}  // namespace

absl::StatusOr<v1::TensorSpec> ParseNpyHeader(absl::string_view text) {
  return HeaderParser(text).Parse();
}

std::string NpyPreambleForCoordinates(uint64_t count, uint64_t rank) {
  // The longest dictionary fits, and the data starts at a multiple of 64, as the format asks.
  constexpr size_t kPreambleBytes = 128;
  std::string preamble(kNpyMagic);
  preamble += {1, 0};  // The format's version.
  preamble += {static_cast<char>(kPreambleBytes - preamble.size() - sizeof(uint16_t)), 0};
  absl::StrAppend(&preamble, "{'descr': '<i8', 'fortran_order': False, 'shape': (", count, ", ",
                  rank, "), }");
  preamble.resize(kPreambleBytes - 1, ' ');
  return preamble + '\n';
}

}  // namespace devbroker::cli
