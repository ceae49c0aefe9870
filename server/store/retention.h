#ifndef DEVBROKER_SERVER_STORE_RETENTION_H_
#define DEVBROKER_SERVER_STORE_RETENTION_H_

#include <cstdint>

namespace devbroker::server {

// How much of the history of decisions is kept. The oldest go when either limit is passed.
struct Retention {
  uint64_t decisions = 100'000;
  uint64_t bytes = uint64_t{256} << 20;  // Of disk.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_RETENTION_H_
