// Where a daemon with no flags keeps its socket and state, and so where clients look for it.

#ifndef DEVBROKER_BASE_LOCATIONS_H_
#define DEVBROKER_BASE_LOCATIONS_H_

#include <filesystem>
#include <optional>

namespace devbroker {

inline constexpr const char* kSystemSocket = "/run/devbroker/devbroker.sock";
inline constexpr const char* kSystemStateDir = "/var/lib/devbroker";

// $XDG_STATE_HOME/devbroker, else ~/.local/state/devbroker. Empty for a user with no home.
std::optional<std::filesystem::path> UserStateDir();

// $XDG_RUNTIME_DIR/devbroker/devbroker.sock, else devbroker.sock in UserStateDir().
std::optional<std::filesystem::path> UserSocket();

}  // namespace devbroker

#endif  // DEVBROKER_BASE_LOCATIONS_H_
