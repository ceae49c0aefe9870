#ifndef DEVBROKER_BASE_VERSION_H_
#define DEVBROKER_BASE_VERSION_H_

namespace devbroker {

const char* Version();

// The commit that was built, with "-dirty" if it had changes; "unknown" outside a git checkout.
const char* GitRevision();

}  // namespace devbroker

#endif  // DEVBROKER_BASE_VERSION_H_
