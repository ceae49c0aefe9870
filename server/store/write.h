#ifndef DEVBROKER_SERVER_STORE_WRITE_H_
#define DEVBROKER_SERVER_STORE_WRITE_H_

#include <cstdint>
#include <functional>

#include "base/callback.h"

namespace devbroker::server {

class Database;
class History;

// One change to the state database.
struct Write {
  // Says what becomes of it when a commit fails.
  enum class Kind : uint8_t {
    kAddition,  // A grant or a decision. It is refused.
    kUpkeep,    // A change to what is there. It is tried again at once, without the additions.
    kCleanup,   // Like upkeep, but nobody will ask again, so it is tried until it is stored.
  };

  bool IsAddition() const { return kind == Kind::kAddition; }

  Kind kind = Kind::kAddition;
  std::function<absl::Status(Database&, History&)> apply;  // May be called more than once.
  Done committed;                                          // May be empty.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_WRITE_H_
