#include "client/kubernetes/cdi_specs.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "client/kubernetes/api_server.h"

namespace devbroker::kube {
namespace {

namespace fs = std::filesystem;

std::string Kind() { return absl::StrCat(kDriverName, "/claim"); }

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

std::string CdiSpecs::DeviceFor(const std::string& claim_uid) {
  return absl::StrCat(Kind(), "=", claim_uid);
}

bool CdiSpecs::Has(const std::string& claim_uid, const std::string& lease_id) const {
  std::ifstream file(PathOf(claim_uid));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  return absl::StrContains(text, absl::StrCat("\"DEVBROKER_LEASE=", lease_id, "\""));
}

absl::Status CdiSpecs::Write(const std::string& claim_uid, const Furnishings& given) const {
  const Json device = {{"name", claim_uid}, {"containerEdits", EditsFor(given)}};
  const Json spec = {{"cdiVersion", "0.5.0"}, {"kind", Kind()}, {"devices", Json::array({device})}};
  const std::string text = spec.dump(2, ' ', false, Json::error_handler_t::replace);

  std::error_code ignored;  // The opening then fails.
  fs::create_directories(folder_, ignored);
  // The runtime watches the folder, and must never read half of a file.
  const fs::path path = PathOf(claim_uid);
  const fs::path draft = fs::path(path).replace_extension("draft");
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  errno = file.valid() ? ENOSPC : errno;  // What a short write means.
  if (!file.valid() || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, "can't write " + Quote(path.string()));
  }
  return absl::OkStatus();
}

void CdiSpecs::Remove(const std::string& claim_uid) const {
  std::error_code ignored;
  fs::remove(PathOf(claim_uid), ignored);
}

fs::path CdiSpecs::PathOf(const std::string& claim_uid) const {
  return folder_ / absl::StrCat("devbroker_", Escaped(claim_uid), ".json");
}

}  // namespace devbroker::kube
