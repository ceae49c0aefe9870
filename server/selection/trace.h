#ifndef DEVBROKER_SERVER_SELECTION_TRACE_H_
#define DEVBROKER_SERVER_SELECTION_TRACE_H_

#include <cstdint>

namespace devbroker::server {

// What the log says of each decision. The stored decision is whole at every level.
enum class TraceLevel : uint8_t {
  kOff,
  kChosen,  // The request, and the selected device with its platform and score.
  kAll,     // Also every candidate.
};

struct Trace {
  TraceLevel selection = TraceLevel::kChosen;
  bool calls = false;  // Whether every driver call is logged too.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_TRACE_H_
