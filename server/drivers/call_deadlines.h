// When the calls that a driver has yet to answer are overdue.

#ifndef DEVBROKER_SERVER_DRIVERS_CALL_DEADLINES_H_
#define DEVBROKER_SERVER_DRIVERS_CALL_DEADLINES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// Calls that may have to wait for one another in the driver: those of one budget group, or of a
// context that has none. The default is the lane of the calls that open and close things.
using Lane = std::pair<uint64_t, uint64_t>;
inline Lane LaneOf(uint64_t context, uint64_t budget_group) {
  return {budget_group, budget_group == 0 ? context : 0};
}

struct CallWeight {
  Lane lane;
  uint64_t bytes = 0;  // The most that the call reads and writes.
};

// Only the oldest call of each lane is timed, from when it became so. It gets a base time, and an
// allowance for the most bytes that its lane has had in hand since. So waiting never counts against
// a call, and however busy its neighbours are, one that hangs is overdue in the end.
class CallDeadlines {
 public:
  // 50 MB/s, which one shared core outdoes many times over.
  static constexpr absl::Duration kTimePerByte = absl::Nanoseconds(20);

  struct Span {
    Instant start;
    Instant due;

    std::string Length() const;  // Such as "30.2s".
  };

  void Begin(uint64_t id, const CallWeight& weight, Instant now);
  // `id` and `weight` are those of an earlier Begin().
  void End(uint64_t id, const CallWeight& weight, Instant now);

  // Of the call that is due first. Nothing if all are answered.
  std::optional<Span> Earliest(absl::Duration base) const;

 private:
  struct Load {
    std::vector<uint64_t> calls;  // Oldest first.
    Instant since;
    uint64_t bytes = 0;
    uint64_t peak_bytes = 0;
  };

  std::map<Lane, Load> lanes_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_CALL_DEADLINES_H_
