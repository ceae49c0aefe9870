// Decisions, as people read them.

#ifndef DEVBROKER_CLIENT_CLI_DECISION_TEXT_H_
#define DEVBROKER_CLIENT_CLI_DECISION_TEXT_H_

#include <string>
#include <vector>

#include "devbroker/v1/decision.pb.h"

namespace devbroker::cli {

// The decision's fields, then every candidate with the terms of its score or the reason against it.
// `part`, such as "2 of 4", is its place in a request of several parts.
std::string DecisionDetails(const v1::Decision& decision, const std::string& part = "");

// The cells of a table with a row for each decision.
std::vector<std::string> DecisionHeading();
std::vector<std::string> DecisionRow(const v1::Decision& decision);

// A line that says which decisions a follower will never see.
std::string GapLine(const v1::WatchDecisionsResponse::Gap& gap);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_DECISION_TEXT_H_
