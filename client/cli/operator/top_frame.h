// What `top` shows, as a pure function of what the daemon said and of the screen.

#ifndef DEVBROKER_CLIENT_CLI_OPERATOR_TOP_FRAME_H_
#define DEVBROKER_CLIENT_CLI_OPERATOR_TOP_FRAME_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/operator/pane.h"
#include "devbroker/v1/device.pb.h"
#include "devbroker/v1/lease.pb.h"

namespace devbroker::cli {

// The answers to several calls, which need not agree with each other.
struct Snapshot {
  // Just before the first call.
  absl::Time time;
  v1::ListDevicesResponse inventory;
  std::vector<v1::Lease> leases;
  std::vector<v1::Waiter> waiters;
  v1::ListProcessesResponse processes;
  // The daemon is too old to list waiters or processes.
  bool partial = false;
  // Whether the lists have other users' leases, requests and processes too.
  bool sees_all = true;
};

struct View {
  size_t columns = SIZE_MAX;
  // If absent, every row is drawn, and no help with the keys.
  std::optional<size_t> lines;
  Style style;
  // How far each list that does not fit has been scrolled.
  size_t scroll = 0;
  // Why the snapshot is out of date, if it is.
  std::string trouble;
};

struct Frame {
  std::vector<std::string> lines;
  // The `scroll` at which every list shows its end, and a step that skips no row.
  size_t last_scroll = 0;
  size_t page = 1;
};

Frame DrawTop(const Snapshot& snapshot, const View& view);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_OPERATOR_TOP_FRAME_H_
