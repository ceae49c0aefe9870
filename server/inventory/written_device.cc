#include "server/inventory/written_device.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/misspelling.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/inventory/device_tree.h"
#include "server/inventory/split.h"
#include "server/inventory/words.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxTextBytes = 200;
constexpr size_t kMaxAspects = 64;
constexpr size_t kMaxMerges = 16;  // Into one mapping, directly or not.
constexpr size_t kMaxBackends = 64;

// A key, in the spelling of the documentation, and its value.
struct Field {
  std::string key;
  YAML::Node value;
  FileLine place;

  // An item of the value, which is a list.
  Field Item(const YAML::Node& item) const { return {key, item, LineOf(place.file, item)}; }

  template <typename... Pieces>
  absl::Status Refuse(const Pieces&... pieces) const {
    return place.Refuse(key, ": ", pieces...);
  }
};

// The end of a complaint about a word that is not one of `words`.
std::string Choices(absl::string_view typed, std::span<const std::string> words) {
  const std::string suggestion = Suggestion(typed, words);
  return suggestion.empty() ? "; use one of " + absl::StrJoin(words, ", ") : suggestion;
}

// Gathers a mapping's fields, with those that `<<: *anchor` merges in, which yaml-cpp leaves to us.
class FieldGatherer {
 public:
  explicit FieldGatherer(std::span<const std::string> keys) : keys_(keys) {}

  // A key with no value counts as left out.
  absl::StatusOr<std::vector<Field>> Gather(const YAML::Node& mapping, const FileLine& place) && {
    RETURN_IF_ERROR(Add(mapping, place));
    std::vector<Field> given;
    for (const Field& field : fields_) {
      if (!field.value.IsNull()) given.push_back(field);
    }
    return given;
  }

 private:
  absl::Status Add(const YAML::Node& mapping, const FileLine& place) {
    if (!mapping.IsMap()) {
      return place.Refuse("expected `key: value`, with keys such as ", keys_.front());
    }
    std::vector<std::string> seen;
    std::vector<Field> merges;
    for (const auto& entry : mapping) {
      const FileLine at = LineOf(place.file, entry.first);
      const std::string& typed = entry.first.Scalar();
      if (typed == "<<") {
        if (merges.size() <= kMaxMerges) merges.push_back({typed, entry.second, at});
        continue;
      }
      const auto key = std::ranges::find_if(
          keys_, [&](const std::string& known) { return absl::EqualsIgnoreCase(known, typed); });
      if (key == keys_.end()) {
        return at.Refuse(Quote(typed), " is not a key here", Choices(typed, keys_));
      }
      if (std::ranges::count(seen, *key) > 0) return at.Refuse(Quote(typed), " is given twice");
      seen.push_back(*key);
      if (std::ranges::count(fields_, *key, &Field::key) == 0) {
        fields_.push_back({*key, entry.second, at});
      }
    }
    for (const Field& merge : merges) RETURN_IF_ERROR(Merge(merge));
    return absl::OkStatus();
  }

  absl::Status Merge(const Field& merge) {
    if (++merges_ > kMaxMerges) return merge.Refuse("there are over ", kMaxMerges, " merges");
    if (!merge.value.IsSequence()) return Add(merge.value, merge.place);
    for (const YAML::Node& item : merge.value) RETURN_IF_ERROR(Merge(merge.Item(item)));
    return absl::OkStatus();
  }

  const std::span<const std::string> keys_;
  std::vector<Field> fields_;
  size_t merges_ = 0;
};

absl::StatusOr<std::string> ReadText(const Field& field) {
  ASSIGN_OR_RETURN(std::string text, PlainValue(field.value, field.key, field.place));
  if (text.size() > kMaxTextBytes) return field.Refuse("it is over ", kMaxTextBytes, " bytes");
  absl::StripAsciiWhitespace(&text);
  if (Printable(text) != text) {
    return field.Refuse(Quote(text), " has a control character, or is not UTF-8");
  }
  return text;
}

absl::StatusOr<std::string> ReadWord(const Field& field) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(field));
  return absl::AsciiStrToLower(text);
}

bool ReadsAsSelector(absl::string_view lower) {
  return lower == "default" || TypeNamed(lower) || IsDigits(lower);
}

absl::StatusOr<std::string> ReadId(const Field& field) {
  ASSIGN_OR_RETURN(std::string id, ReadText(field));
  if (id.empty()) return field.Refuse("it is empty");
  if (const size_t bad = id.find_first_of(":, "); bad != std::string::npos) {
    return field.Refuse(Marked(id, absl::string_view(id).substr(bad, 1)),
                        " has a colon, comma or space, which a selector can't name; use '-'");
  }
  if (ReadsAsSelector(absl::AsciiStrToLower(id))) {
    return field.Refuse(Quote(id), " would read as a selector; use an id such as ",
                        Quote(IsDigits(id) ? "device" + id : id + "0"));
  }
  return id;
}

absl::StatusOr<std::string> ReadBackend(const Field& field) {
  ASSIGN_OR_RETURN(std::string word, ReadWord(field));
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (word.empty() || !std::ranges::all_of(word, is_allowed) || ReadsAsSelector(word)) {
    return field.Refuse(Quote(word), " can't be a backend's name", Choices(word, SyclBackends()));
  }
  return word;
}

absl::StatusOr<hal::DeviceType> ReadType(const Field& field) {
  ASSIGN_OR_RETURN(const std::string word, ReadWord(field));
  if (const std::optional<hal::DeviceType> type = TypeNamed(word)) return *type;
  return field.Refuse(Quote(word), " is not a type", Choices(word, TypeWords()));
}

absl::StatusOr<std::string> ReadHardwareId(const Field& field) {
  ASSIGN_OR_RETURN(std::string id, ReadText(field));
  if (id.empty()) return field.Refuse("it is empty");
  return id;
}

absl::StatusOr<hal::Enforcement> ReadIsolation(const Field& field) {
  using enum hal::Enforcement;
  ASSIGN_OR_RETURN(const std::string word, ReadWord(field));
  std::vector<std::string> words;
  for (const hal::Enforcement level : {kAdvisory, kLimited, kExclusive}) {
    if (words.emplace_back(hal::NameOf(level)) == word) return level;
  }
  return field.Refuse(Quote(word), " is not a level of isolation", Choices(word, words));
}

absl::StatusOr<std::vector<std::string>> ReadAspects(const Field& field) {
  if (field.value.size() > kMaxAspects) return field.Refuse("there are over ", kMaxAspects);
  std::vector<Field> items;
  if (field.value.IsSequence()) {
    for (const YAML::Node& item : field.value) items.push_back(field.Item(item));
  } else {
    items.push_back(field);
  }
  std::vector<std::string> aspects;
  for (const Field& item : items) {
    ASSIGN_OR_RETURN(std::string word, ReadWord(item));
    if (word.find_first_of(", ") != std::string::npos) {
      return item.Refuse(Quote(word), " is not one aspect; write a list, such as [fp16, fp64]");
    }
    if (std::ranges::count(AspectNames(), word) == 0) {
      return item.Refuse(Quote(word), " is not an aspect", Choices(word, AspectNames()));
    }
    if (std::ranges::count(aspects, word) == 0) aspects.push_back(std::move(word));
  }
  return aspects;
}

absl::StatusOr<bool> ReadSwitch(const Field& field) {
  ASSIGN_OR_RETURN(const std::string word, ReadWord(field));
  if (word == "1" || word == "0") return word == "1";
  if (bool value = false; YAML::convert<bool>::decode(YAML::Node(word), value)) return value;
  return field.Refuse(Quote(word), " is neither true nor false");
}

absl::StatusOr<uint32_t> ReadNumber(const Field& field, uint32_t least, uint32_t most) {
  ASSIGN_OR_RETURN(const std::string word, ReadWord(field));
  // Some programs write every number of a JSON file with a fraction.
  const std::optional<uint32_t> number = NumberIn(absl::StripSuffix(word, ".0"));
  if (number && *number >= least && *number <= most) return *number;
  return field.Refuse(Quote(word), " is not a whole number from ", least, " to ", most);
}

absl::StatusOr<uint32_t> ReadCount(const Field& field) {
  return ReadNumber(field, 1, kMaxSimulatedUnits);
}

absl::StatusOr<uint32_t> ReadNode(const Field& field) { return ReadNumber(field, 0, 1023); }

absl::StatusOr<uint64_t> ReadMemory(const Field& field) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(field));
  const absl::StatusOr<uint64_t> bytes = ParseBytes(text);
  if (!bytes.ok()) return field.Refuse(bytes.status().message());
  // Keeps the sum over a device's parts within 64 bits.
  if (*bytes > uint64_t{1} << 48) return field.Refuse(Quote(text), " is over 256 TiB");
  return *bytes;
}

class DeviceReader {
 public:
  absl::StatusOr<std::vector<WrittenDevice>> ReadList(const Field& list, size_t level) {
    if (!list.value.IsSequence()) return list.Refuse("expected a list, with '- ' before each one");
    if (level > kSubDeviceLevels && list.value.size() > 0) {
      return list.Refuse("they go two levels deep at most, as far as an allow-list reaches");
    }
    std::vector<WrittenDevice> devices;
    for (const YAML::Node& item : list.value) {
      WrittenDevice& device = devices.emplace_back();
      device.place = LineOf(list.place.file, item);
      if (++devices_ > kMaxSimulatedDevices) {
        return list.Refuse("there are over ", kMaxSimulatedDevices, " devices and sub-devices");
      }
      ASSIGN_OR_RETURN(const std::vector<Field> fields,
                       FieldGatherer(device_keys_).Gather(item, device.place));
      for (const Field& field : fields) RETURN_IF_ERROR(ReadField(field, level, device));
    }
    return devices;
  }

 private:
  template <typename Target, typename Value>
  static absl::Status Assign(Target& target, absl::StatusOr<Value> value) {
    if (!value.ok()) return value.status();
    target = *std::move(value);
    return absl::OkStatus();
  }

  absl::Status ReadField(const Field& field, size_t level, WrittenDevice& device) {
    const std::string& key = field.key;
    if (key == "id") return Assign(device.id, ReadId(field));
    if (key == "backend") return Assign(device.backend, CountBackend(field));
    if (key == "type") return Assign(device.type, ReadType(field));
    if (key == "name") return Assign(device.name, ReadText(field));
    if (key == "vendor") return Assign(device.vendor, ReadText(field));
    if (key == "platform") return Assign(device.platform, ReadText(field));
    if (key == "aspects") return Assign(device.aspects, ReadAspects(field));
    if (key == "has_kernels") return Assign(device.has_kernels, ReadSwitch(field));
    if (key == "units") return Assign(device.units, ReadCount(field));
    if (key == "memory") return Assign(device.memory, ReadMemory(field));
    if (key == "numa_node") return Assign(device.numa_node, ReadNode(field));
    if (key == "sub_devices") return Assign(device.sub_devices, ReadList(field, level + 1));
    if (level > 0) {
      return field.Refuse("give ", key == "affinity_domains" ? "them" : "it",
                          " on the root, for all of its units");
    }
    if (key == "hardware_id") return Assign(device.hardware_id, ReadHardwareId(field));
    if (key == "isolation") return Assign(device.isolation, ReadIsolation(field));
    return ReadDomains(field, device);
  }

  absl::StatusOr<std::string> CountBackend(const Field& field) {
    ASSIGN_OR_RETURN(std::string backend, ReadBackend(field));
    if (std::ranges::count(backends_, backend) == 0) backends_.push_back(backend);
    if (backends_.size() > kMaxBackends) return field.Refuse("there are over ", kMaxBackends);
    return backend;
  }

  absl::Status ReadDomains(const Field& domains, WrittenDevice& device) {
    using enum hal::AffinityDomain;
    constexpr std::array kDomains = {kNuma, kL4Cache, kL3Cache, kL2Cache, kL1Cache};
    std::vector<std::string> names;
    names.reserve(kDomains.size());
    for (const hal::AffinityDomain domain : kDomains)
      names.emplace_back(NameOf(ByAffinity{domain}));
    ASSIGN_OR_RETURN(const std::vector<Field> fields,
                     FieldGatherer(names).Gather(domains.value, domains.place));
    for (const Field& field : fields) {
      const hal::AffinityDomain domain =
          kDomains[std::ranges::find(names, field.key) - names.begin()];
      RETURN_IF_ERROR(Assign(device.affinity_domains[domain], ReadGroups(field)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<WrittenGroups> ReadGroups(const Field& field) {
    if (!field.value.IsSequence()) {
      ASSIGN_OR_RETURN(const uint32_t count, ReadCount(field));
      return WrittenGroups(count);
    }
    if (field.value.size() == 0) return field.Refuse("the list of sizes is empty");
    groups_ += field.value.size();
    if (groups_ > kMaxSimulatedUnitsInAll) {
      return field.Refuse("the file lists over ", kMaxSimulatedUnitsInAll, " groups");
    }
    std::vector<uint32_t> sizes;
    for (const YAML::Node& item : field.value) {
      ASSIGN_OR_RETURN(sizes.emplace_back(), ReadCount(field.Item(item)));
    }
    return WrittenGroups(std::move(sizes));
  }

  const std::vector<std::string> device_keys_ = {
      "id",        "backend",          "type",        "name",        "vendor",
      "platform",  "aspects",          "has_kernels", "units",       "memory",
      "numa_node", "affinity_domains", "sub_devices", "hardware_id", "isolation"};
  std::vector<std::string> backends_;
  size_t devices_ = 0;
  size_t groups_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<WrittenDevice>> ReadWrittenDevices(const std::string& yaml,
                                                              const std::string& file) {
  ASSIGN_OR_RETURN(const std::vector<YAML::Node> documents, ParseYaml(yaml, file));
  if (documents.empty()) {
    return FileLine{file}.Refuse("the file is empty; a machine with no device is `devices: []`");
  }
  if (documents.size() > 1) {
    return LineOf(file, documents[1]).Refuse("a second document starts; a simulation is one");
  }
  const YAML::Node& top = documents.front();
  const FileLine place = LineOf(file, top);
  if (top.IsSequence()) return DeviceReader().ReadList({"devices", top, place}, 0);
  const std::array<std::string, 1> keys = {"devices"};
  ASSIGN_OR_RETURN(const std::vector<Field> fields, FieldGatherer(keys).Gather(top, place));
  if (fields.empty()) return std::vector<WrittenDevice>();
  return DeviceReader().ReadList(fields.front(), 0);
}

}  // namespace devbroker::server
