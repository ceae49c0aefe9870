#ifndef DEVBROKER_SERVER_RPC_BROKER_H_
#define DEVBROKER_SERVER_RPC_BROKER_H_

#include <functional>

#include "base/callback.h"
#include "server/clock/clock.h"
#include "server/inventory/inventory.h"
#include "server/jobs/dispatcher.h"
#include "server/leases/lessor.h"
#include "server/store/store.h"

namespace devbroker::server {

class Audit;
class Surveyor;
class Tokens;
class Warden;

// The parts of the daemon that the API exposes.
struct Broker {
  // The latest. A rescan can replace it at any moment, so take it once for each call; it stays
  // valid for as long as the daemon runs.
  const Inventory& inventory() const { return lessor.inventory(); }

  Store& store;
  Lessor& lessor;
  Dispatcher& dispatcher;
  Warden& warden;
  Clock& clock;
  // Lists the devices again, and calls back on any thread once the result is adopted.
  std::function<void(Done)> rescan;
  Surveyor& surveyor;
  Tokens& tokens;
  const Audit& audit;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_BROKER_H_
