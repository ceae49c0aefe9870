#include "client/kubernetes/cdi_specs.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace devbroker::kube {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr absl::string_view kFilePrefix = "devbroker_";

std::string Kind() { return absl::StrCat(kDriverName, "/lease"); }

Json EditsFor(const Furnishings& given) {
  Json edits;
  for (const auto& [name, value] : given.environment)
    edits["env"].push_back(absl::StrCat(name, "=", value));
  for (const std::string& path : given.device_nodes)
    edits["deviceNodes"].push_back({{"path", path}});
  for (const Mount& mount : given.mounts) {
    edits["mounts"].push_back(
        {{"hostPath", mount.host_path},
         {"containerPath", mount.container_path},
         {"options", {"rbind", "nosuid", "nodev", mount.read_only ? "ro" : "rw"}}});
  }
  return edits;
}

}  // namespace

std::string CdiSpecs::DeviceFor(const std::string& lease_id) {
  return absl::StrCat(Kind(), "=", lease_id);
}

bool CdiSpecs::Has(const std::string& lease_id) const {
  std::error_code ignored;
  return fs::exists(PathOf(lease_id), ignored);
}

absl::Status CdiSpecs::Write(const std::string& lease_id, const Furnishings& given) const {
  const Json device = {{"name", lease_id}, {"containerEdits", EditsFor(given)}};
  const Json spec = {{"cdiVersion", "0.5.0"}, {"kind", Kind()}, {"devices", Json::array({device})}};
  const std::string text = spec.dump(2, ' ', false, Json::error_handler_t::replace);

  std::error_code ignored;  // The opening then fails.
  fs::create_directories(folder_, ignored);
  // The runtime watches the folder, and must never read half of a file.
  const fs::path path = PathOf(lease_id);
  const fs::path draft = fs::path(path).replace_extension("draft");
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  errno = file.valid() ? ENOSPC : errno;  // What a short write means.
  if (!file.valid() || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, "can't write " + Quote(path.string()));
  }
  return absl::OkStatus();
}

void CdiSpecs::KeepOnly(const Names& lease_ids) const {
  std::error_code ignored;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, ignored)) {
    const std::string stem = file.path().stem();
    absl::string_view id = stem;
    if (absl::ConsumePrefix(&id, kFilePrefix) && !lease_ids.contains(std::string(id))) {
      fs::remove(file.path(), ignored);
    }
  }
}

fs::path CdiSpecs::PathOf(const std::string& lease_id) const {
  return folder_ / absl::StrCat(kFilePrefix, lease_id, ".json");
}

}  // namespace devbroker::kube
