#ifndef DEVBROKER_REQUEST_OPTIONS_H_
#define DEVBROKER_REQUEST_OPTIONS_H_

#include <string>

namespace devbroker {

// For a call that makes something within a lease: sub-devices, a context or a submitted job.
struct RequestOptions {
  // A call with an earlier call's id gives what that one made, if it made anything. By default the
  // id is random, and UNAVAILABLE has it as the detail "request_id", with which a retry is safe.
  // Don't repeat a call that succeeded: two objects would then own one thing.
  std::string request_id;
};

}  // namespace devbroker

#endif  // DEVBROKER_REQUEST_OPTIONS_H_
