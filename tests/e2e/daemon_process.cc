#include "tests/e2e/daemon_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace devbroker {
namespace {

namespace fs = std::filesystem;

// Empty if there is no such file.
std::string Contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool StatusHas(pid_t pid, const std::string& text) {
  return absl::StrContains(Contents(absl::StrCat("/proc/", pid, "/status")), text);
}

fs::path BuildDir() {
  if (const char* dir = std::getenv("DEVBROKER_BUILD_DIR")) return dir;
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

DaemonProcess::~DaemonProcess() {
  Stop(SIGTERM);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

absl::Status DaemonProcess::Start() {
  if (folder_.empty()) {
    std::string name = fs::temp_directory_path() / "devbroker-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) return absl::ErrnoToStatus(errno, name);
    folder_ = name;
  }
  std::vector<std::string> words = {BuildDir() / "bin/devbrokerd",
                                    "--listen",
                                    address(),
                                    "--token-socket",
                                    token_socket(),
                                    "--state-dir",
                                    folder_ / "state"};
  for (const auto& [flag, contents] : files_) {
    const fs::path file = folder_ / absl::StrCat("file", flag, ".yaml");
    std::ofstream(file) << contents;
    words.insert(words.end(), {flag, file});
  }
  std::vector<char*> arguments(words.size() + 1, nullptr);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder_ / "log").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const int error = posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, words[0]);

  const auto ready = [&] { return absl::StrContains(Log(), " ready\n"); };
  Eventually([&] { return ready() || StatusHas(pid_, "State:\tZ"); });
  return ready() ? absl::OkStatus() : absl::UnavailableError("devbrokerd did not start");
}

void DaemonProcess::Stop(int signal) {
  if (pid_ == 0) return;
  ResumeDrivers();
  kill(pid_, signal);
  waitpid(pid_, nullptr, 0);
  pid_ = 0;
}

std::string DaemonProcess::Log() const { return Contents(folder_ / "log"); }

bool DaemonProcess::PauseDrivers() const {
  const std::vector<pid_t> drivers = SignalDrivers(SIGSTOP);
  const auto stopped = [](pid_t driver) {
    const fs::directory_iterator threads(absl::StrCat("/proc/", driver, "/task"));
    return std::ranges::all_of(threads, [](const fs::path& thread) {
      return absl::StrContains(Contents(thread / "status"), "State:\tT");
    });
  };
  return !drivers.empty() && Eventually([&] { return std::ranges::all_of(drivers, stopped); });
}

bool DaemonProcess::ResumeDrivers() const { return !SignalDrivers(SIGCONT).empty(); }

bool DaemonProcess::KillDrivers() const { return !SignalDrivers(SIGKILL).empty(); }

std::vector<pid_t> DaemonProcess::SignalDrivers(int signal) const {
  std::vector<pid_t> children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    pid_t pid = 0;
    if (pid_ != 0 && absl::SimpleAtoi(entry.path().filename().string(), &pid) &&
        StatusHas(pid, absl::StrCat("\nPPid:\t", pid_, "\n")) && kill(pid, signal) == 0) {
      children.push_back(pid);
    }
  }
  return children;
}

}  // namespace devbroker
