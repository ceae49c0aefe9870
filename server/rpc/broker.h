#ifndef DEVBROKER_SERVER_RPC_BROKER_H_
#define DEVBROKER_SERVER_RPC_BROKER_H_

#include "server/inventory/inventory.h"
#include "server/jobs/dispatcher.h"
#include "server/leases/lessor.h"
#include "server/store/store.h"

namespace devbroker::server {

// The parts of the daemon that the API exposes.
struct Broker {
  const Inventory& inventory;
  Store& store;
  Lessor& lessor;
  Dispatcher& dispatcher;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_BROKER_H_
