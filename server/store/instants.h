// Times on the monotonic clock, which are stored in nanoseconds.

#ifndef DEVBROKER_SERVER_STORE_INSTANTS_H_
#define DEVBROKER_SERVER_STORE_INSTANTS_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "server/clock/clock.h"
#include "server/store/database.h"

namespace devbroker::server {

inline std::optional<int64_t> Stored(std::optional<Instant> instant) {
  if (!instant) return std::nullopt;
  return std::chrono::nanoseconds(instant->time_since_epoch()).count();
}

inline std::optional<Instant> InstantAt(const Row& row, int column) {
  if (row.IsNull(column)) return std::nullopt;
  return Instant(std::chrono::nanoseconds(row.Integer(column)));
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_INSTANTS_H_
