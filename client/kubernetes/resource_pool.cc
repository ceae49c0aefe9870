#include "client/kubernetes/resource_pool.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/kubernetes/options.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

// Kubernetes's limits.
constexpr size_t kMaxDevices = 128;
constexpr size_t kMaxAttributes = 31;  // Beside one capacity.
constexpr size_t kMaxNameBytes = 32;
constexpr size_t kMaxTextBytes = 64;

// The API server rewrites quantities, so what it has is compared by this annotation.
constexpr const char* kDigestPointer = "/metadata/annotations/devbroker~1digest";

Json Text(const std::string& text) {
  std::string ascii = text.substr(0, kMaxTextBytes);
  std::ranges::replace_if(ascii, std::not_fn(absl::ascii_isprint), '?');
  return {{"string", ascii}};
}

bool IsIdentifier(const std::string& word) {
  return !word.empty() && word.size() <= kMaxNameBytes && absl::ascii_isalpha(word[0]) &&
         std::ranges::all_of(word, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

Json Describe(const Slice& slice) {
  const v1::Device& device = *slice.device;
  Json attributes = {{"type", Text(TypeOf(device))},
                     {"backend", Text(device.backend())},
                     {"device", Text(device.id())},
                     {"model", Text(device.name())},
                     {"vendor", Text(device.vendor())},
                     {"score", {{"int", device.default_score()}}},
                     {"units", {{"int", slice.units.size()}}},
                     {"slices", {{"int", slice.count}}}};
  if (device.has_numa_node()) attributes["numa_node"] = {{"int", device.numa_node()}};
  for (const std::string& aspect : device.aspects()) {
    if (attributes.size() < kMaxAttributes && IsIdentifier(aspect)) {
      attributes.emplace(aspect, Json{{"bool", true}});
    }
  }
  const uint64_t mebibytes =
      (device.leasable_memory_bytes() >> 20) * slice.units.size() / device.units();
  return {{"name", slice.name},
          {"attributes", std::move(attributes)},
          {"capacity", {{"memory", {{"value", absl::StrCat(mebibytes, "Mi")}}}}}};
}

// The scheduler takes the first slices that fit, so it packs those that are in one list.
Json ListsOf(std::span<const Slice> slices) {
  Json lists = Json::array();
  const v1::Device* last = nullptr;
  for (const Slice& slice : slices) {
    if (!slice.offered) continue;
    const bool first_of_device = std::exchange(last, slice.device.get()) != slice.device.get();
    if (lists.empty() || (first_of_device && lists.back().size() + slice.count > kMaxDevices)) {
      lists.push_back(Json::array());
    }
    lists.back().push_back(Describe(slice));
  }
  return lists;
}

int64_t GenerationOf(const Json& object) {
  const Json& generation = At(object, "/spec/pool/generation");
  return generation.is_number_integer() ? generation.get<int64_t>() : 0;
}

}  // namespace

ResourcePool::ResourcePool(const ApiServer& api, std::string node)
    : api_(api), node_(std::move(node)) {}

absl::Status ResourcePool::Publish(std::span<const Slice> slices, bool verify) {
  const Json lists = ListsOf(slices);
  const std::string digest = absl::StrCat(absl::Hex(std::hash<std::string>()(lists.dump())));
  if (digest == published_ && !verify) return absl::OkStatus();
  published_.clear();

  const std::string own = absl::StrCat("spec.nodeName=", node_, ",spec.driver=", kDriverName);
  ASSIGN_OR_RETURN(
      const Json listing,
      api_.Call("GET", absl::StrCat(kResourceApi, "/resourceslices?fieldSelector=", Escaped(own))));
  const Json& existing = At(listing, "/items");
  const auto is_current = [&](const Json& object) {
    return TextAt(object, kDigestPointer) == digest &&
           GenerationOf(object) == GenerationOf(existing.front());
  };
  if (existing.size() != lists.size() ||
      !std::all_of(existing.begin(), existing.end(), is_current)) {
    RETURN_IF_ERROR(Replace(existing, lists, digest));
    spdlog::info("published {}",
                 Plural(std::ranges::count(slices, true, &Slice::offered), "slice"));
  }
  published_ = digest;
  return absl::OkStatus();
}

absl::Status ResourcePool::Replace(const Json& existing, const Json& lists,
                                   const std::string& digest) const {
  // As their owner, the node takes them along when it is deleted.
  ASSIGN_OR_RETURN(const Json node, api_.Call("GET", "/api/v1/nodes/" + Escaped(node_)));
  const Json owner = {{"apiVersion", "v1"},
                      {"kind", "Node"},
                      {"name", node_},
                      {"uid", TextAt(node, "/metadata/uid")}};
  int64_t generation = 1;
  for (const Json& object : existing) generation = std::max(generation, GenerationOf(object) + 1);

  const std::string collection = absl::StrCat(kResourceApi, "/resourceslices");
  const auto path_of = [&](const Json& object) {
    return absl::StrCat(collection, "/", Escaped(TextAt(object, "/metadata/name")));
  };
  for (size_t i = 0; i < lists.size(); ++i) {
    Json object = {{"apiVersion", "resource.k8s.io/v1"}, {"kind", "ResourceSlice"}};
    const bool replaces = i < existing.size();
    object["metadata"] = replaces
                             ? At(existing[i], "/metadata")
                             : Json{{"generateName", absl::StrCat(kDriverName, "-", node_, "-")}};
    object["metadata"]["ownerReferences"] = Json::array({owner});
    object[Json::json_pointer(kDigestPointer)] = digest;
    object["spec"] = {
        {"driver", kDriverName},
        {"nodeName", node_},
        {"pool",
         {{"name", node_}, {"generation", generation}, {"resourceSliceCount", lists.size()}}},
        {"devices", lists[i]}};
    RETURN_IF_ERROR((replaces ? api_.Call("PUT", path_of(object), object)
                              : api_.Call("POST", collection, object))
                        .status());
  }
  for (size_t i = lists.size(); i < existing.size(); ++i) {
    RETURN_IF_ERROR(api_.Call("DELETE", path_of(existing[i])).status());
  }
  return absl::OkStatus();
}

}  // namespace devbroker::kube
