// Between the model's words and the server's.

#ifndef DEVBROKER_TESTS_MODEL_TRANSLATION_H_
#define DEVBROKER_TESTS_MODEL_TRANSLATION_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/leases/lessor.h"
#include "tests/model/model.h"

namespace devbroker::model {

std::string OwnerName(int owner);
std::string IdOf(int device);

std::unique_ptr<server::Inventory> InventoryOf(const Machine& machine);
server::Policy PolicyOf(const Conditions& conditions);
std::vector<server::Lessor::Closure> ClosuresOf(const Conditions& conditions);
server::LeaseRequest LeaseRequestOf(const Request& request);

Holding HoldingOf(const std::string& device_id, const server::Resources& resources);
std::vector<Holding> HoldingsOf(const server::Lease& lease);
End EndOf(server::EndReason reason);
// Nothing for an error that no request should get.
std::optional<Refusal> RefusalOf(const absl::Status& error);

std::string Describe(const Request& request);
std::string Describe(const std::vector<Holding>& holdings);

}  // namespace devbroker::model

#endif  // DEVBROKER_TESTS_MODEL_TRANSLATION_H_
