#include "base/locations.h"

#include <cstdlib>

namespace devbroker {
namespace {

// The XDG specification says to ignore a relative path.
std::optional<std::filesystem::path> FolderIn(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || value[0] != '/') return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::filesystem::path> UserStateDir() {
  if (const auto state = FolderIn("XDG_STATE_HOME")) return *state / "devbroker";
  if (const auto home = FolderIn("HOME")) return *home / ".local/state/devbroker";
  return std::nullopt;
}

std::optional<std::filesystem::path> UserSocket() {
  if (const auto runtime = FolderIn("XDG_RUNTIME_DIR"))
    return *runtime / "devbroker/devbroker.sock";
  if (const auto state = UserStateDir()) return *state / "devbroker.sock";
  return std::nullopt;
}

}  // namespace devbroker
