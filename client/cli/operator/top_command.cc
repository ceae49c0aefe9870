// `top`.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "client/cli/exit_code.h"
#include "client/cli/json.h"
#include "client/cli/operator/commands.h"
#include "client/cli/operator/terminal.h"
#include "client/cli/operator/top_frame.h"

namespace devbroker::cli {
namespace {

using Event = Terminal::Event;

// How often the screen is drawn when nothing happens, and an absent daemon is asked again.
constexpr absl::Duration kTick = absl::Seconds(1);
// A daemon that takes longer to answer is said to be silent.
constexpr absl::Duration kSilence = absl::Seconds(2);

absl::Duration SteadyNow() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

// Takes the answer to a call that an older daemon lacks.
template <typename Answer>
absl::Status TakeIfServed(absl::StatusOr<Answer> answer, Answer& field, bool& partial) {
  if (HasReason(answer.status(), reason::kNotSupported)) {
    partial = true;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(field, std::move(answer));
  return absl::OkStatus();
}

absl::StatusOr<Snapshot> Fetch(const Client& client) {
  Snapshot snapshot{.time = absl::Now()};
  ASSIGN_OR_RETURN(snapshot.inventory, client.Devices());
  ASSIGN_OR_RETURN(const v1::Caller caller, client.WhoAmI());
  snapshot.sees_all = caller.sees_all();
  if (caller.role() == v1::ROLE_VIEWER) return snapshot;
  ASSIGN_OR_RETURN(snapshot.leases, client.Holders());
  if (!caller.lease_id().empty()) return snapshot;
  RETURN_IF_ERROR(TakeIfServed(client.Waiters(), snapshot.waiters, snapshot.partial));
  RETURN_IF_ERROR(TakeIfServed(client.Processes(), snapshot.processes, snapshot.partial));
  return snapshot;
}

Json JsonOf(const Snapshot& snapshot) {
  const std::string time =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", snapshot.time, absl::UTCTimeZone());
  return Json::Of(snapshot.processes)
      .Set("time", Json::String(time))
      .Set("partial", Json::Bool(snapshot.partial))
      .Set("sees_all", Json::Bool(snapshot.sees_all))
      .Set("devices", Json::ArrayOf(snapshot.inventory.devices()))
      .Set("leases", Json::ArrayOf(snapshot.leases))
      .Set("waiters", Json::ArrayOf(snapshot.waiters));
}

std::string PlainFrame(const Snapshot& snapshot) {
  View view{.style = {.utf8 = Terminal::PreferredStyle().utf8}};
  if (isatty(STDOUT_FILENO) != 0) view.columns = Terminal::CurrentSize().columns;
  return absl::StrJoin(DrawTop(snapshot, view).lines, "\n") + "\n";
}

// Keeps the screen up to date. The daemon is asked on another thread, so that keys and signals work
// while it is silent.
class LiveTop {
 public:
  LiveTop(Client client, Snapshot first, absl::Duration interval)
      : client_(std::move(client)), interval_(interval), snapshot_(std::move(first)) {}

  // Returns with the terminal restored.
  absl::Status Run() {
    ASSIGN_OR_RETURN(const std::unique_ptr<Terminal> terminal, Terminal::Open());
    while (true) {
      if (!asking() && UntilDue() <= absl::ZeroDuration()) Ask();
      const Frame frame = DrawTop(snapshot_, CurrentView());
      RETURN_IF_ERROR(terminal->Show(frame.lines));
      for (const Event event : terminal->Wait(asking() ? kTick : std::min(UntilDue(), kTick))) {
        if (event == Event::kQuit) return absl::OkStatus();
        if (event == Event::kWoken) TakeAnswer();
        scroll_ = std::min(Scrolled(event, frame), frame.last_scroll);
      }
    }
  }

  // While this holds, destruction waits for the daemon.
  bool asking() const { return answer_.valid(); }

 private:
  absl::Duration UntilDue() const {
    return asked_at_ + (failure_.ok() ? interval_ : std::min(interval_, kTick)) - SteadyNow();
  }

  void Ask() {
    asked_at_ = SteadyNow();
    answer_ = std::async(std::launch::async, [client = client_] {
      absl::StatusOr<Snapshot> snapshot = Fetch(client);
      Terminal::Wake();
      return snapshot;
    });
  }

  void TakeAnswer() {
    absl::StatusOr<Snapshot> answer = answer_.get();
    failure_ = answer.status();
    if (answer.ok()) snapshot_ = *std::move(answer);
  }

  View CurrentView() const {
    const Terminal::Size size = Terminal::CurrentSize();
    View view{.columns = size.columns, .lines = size.lines, .style = style_, .scroll = scroll_};
    if (!failure_.ok()) {
      view.trouble = std::string(failure_.message());
    } else if (asking() && SteadyNow() - asked_at_ >= kSilence) {
      view.trouble = "the daemon is not answering";
    }
    return view;
  }

  size_t Scrolled(Event event, const Frame& frame) const {
    switch (event) {
      case Event::kUp:
        return scroll_ - std::min<size_t>(scroll_, 1);
      case Event::kDown:
        return scroll_ + 1;
      case Event::kPageUp:
        return scroll_ - std::min(scroll_, frame.page);
      case Event::kPageDown:
        return scroll_ + frame.page;
      case Event::kHome:
        return 0;
      case Event::kEnd:
        return frame.last_scroll;
      default:
        return scroll_;
    }
  }

  const Client client_;
  const absl::Duration interval_;
  const Style style_ = Terminal::PreferredStyle();
  Snapshot snapshot_;
  absl::Status failure_;
  size_t scroll_ = 0;
  absl::Duration asked_at_ = SteadyNow();
  std::future<absl::StatusOr<Snapshot>> answer_;
};

}  // namespace

absl::Status RunTop(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(Snapshot snapshot, Fetch(client));
  if (arguments.json) return console.Print(JsonOf(snapshot).Text());
  if (arguments.ops.once || !Terminal::IsAvailable()) return console.Print(PlainFrame(snapshot));

  LiveTop top(client, std::move(snapshot), arguments.ops.interval);
  const absl::Status status = top.Run();
  // A call can't be cancelled, and whoever quits must not wait for a daemon that hangs.
  if (status.ok() && top.asking()) std::_Exit(static_cast<int>(ExitCode::kDone));
  return status;
}

}  // namespace devbroker::cli
