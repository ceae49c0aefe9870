// What `check` prints.

#ifndef DEVBROKER_CLIENT_CLI_CHECK_REPORT_H_
#define DEVBROKER_CLIENT_CLI_CHECK_REPORT_H_

#include <string>
#include <vector>

#include "client/cli/check.h"
#include "client/cli/json.h"

namespace devbroker::cli {

struct CheckReport {
  std::string device;
  std::string lease_id;
  size_t units = 0;
  Halving halving = Halving::kEqually;
  bool split = false;
  // At least one.
  std::vector<LayoutRun> layouts;
  PatternRun pattern;
};

// Those of every run. With none, the device has passed.
std::vector<std::string> ProblemsOf(const CheckReport& report);

std::string ReportText(const CheckReport& report);

// The top level has the figures of the only layout, or else of the shared one.
Json ReportJson(const CheckReport& report);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_CHECK_REPORT_H_
