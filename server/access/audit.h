#ifndef DEVBROKER_SERVER_ACCESS_AUDIT_H_
#define DEVBROKER_SERVER_ACCESS_AUDIT_H_

#include <string>

#include "server/access/visitor.h"
#include "server/clock/clock.h"
#include "server/store/store.h"

namespace devbroker::server {

// Records what admins do, in the log and in the store. It never waits. Thread-safe.
class Audit {
 public:
  Audit(Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  // `action` is such as "cordon". It does nothing unless the visitor is an admin.
  void Record(const Visitor& visitor, const char* action, const std::string& target,
              const std::string& detail = "") const;

 private:
  Store& store_;
  const Clock& clock_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_AUDIT_H_
