#include "client/kubernetes/rounds.h"

#include <chrono>
#include <fstream>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "base/status_macros.h"
#include "base/text.h"
#include "client/kubernetes/device_plugin.h"
#include "client/kubernetes/dra_plugin.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

// For how long the daemon can be away before its slices are withdrawn. The kubelet's calls
// wait as long for it.
constexpr int kPatienceInIntervals = 30;

class Rounds {
 public:
  explicit Rounds(const Options& options)
      : options_(options), patience_(kPatienceInIntervals * options.interval) {}

  absl::Status Connect() {
    if (plugin_ != nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(watcher_, PodLeases::Connect(options_, absl::ZeroDuration()));
    ASSIGN_OR_RETURN(PodLeases patient, PodLeases::Connect(options_, patience_));
    plugin_ =
        (options_.mode == "dra" ? MakeDraPlugin : MakeDevicePlugin)(options_, std::move(patient));
    return absl::OkStatus();
  }

  absl::Status Run() {
    absl::StatusOr<PodLeases::Survey> survey = watcher_->Look();
    const auto now = std::chrono::steady_clock::now();
    if (survey.ok()) {
      slices_ = std::move(survey->slices);
      last_seen_ = now;
    } else if (absl::FromChrono(now - last_seen_) > patience_) {
      for (Slice& slice : slices_) slice.offered = false;
    }
    absl::Status status = survey.status();
    status.Update(plugin_->Offer(slices_));
    if (survey.ok()) status.Update(plugin_->Tidy(survey->leases));
    return status;
  }

  // Logs a change, and keeps the files that the pod's probes look at.
  void Report(const absl::Status& status) {
    if (std::exchange(reported_, status) != status) {
      status.ok() ? spdlog::info("ready, with {}", Plural(slices_.size(), "slice"))
                  : spdlog::warn("{}", Printable(status.message()));
    }
    if (options_.status_dir.empty()) return;
    std::ofstream(options_.status_dir / "alive") << status.message() << '\n';
    std::error_code ignored;
    if (status.ok()) {
      std::ofstream(options_.status_dir / "ready") << '\n';
    } else {
      std::filesystem::remove(options_.status_dir / "ready", ignored);
    }
  }

 private:
  const Options& options_;
  const absl::Duration patience_;
  std::optional<PodLeases> watcher_;
  std::unique_ptr<Plugin> plugin_;
  std::vector<Slice> slices_;
  std::chrono::steady_clock::time_point last_seen_;
  std::optional<absl::Status> reported_;
};

}  // namespace

absl::Status RunRounds(const Options& options, absl::FunctionRef<bool()> pause) {
  Rounds rounds(options);
  do {
    const absl::Status connected = rounds.Connect();
    if (!connected.ok() && !absl::IsUnavailable(connected)) return connected;
    rounds.Report(connected.ok() ? rounds.Run() : connected);
  } while (pause());
  return absl::OkStatus();
}

}  // namespace devbroker::kube
