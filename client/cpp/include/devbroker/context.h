// Memory domains within a leased partition.

#ifndef DEVBROKER_CONTEXT_H_
#define DEVBROKER_CONTEXT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "devbroker/sub_device.h"
#include "devbroker/target.h"
#include "devbroker/v1/context.pb.h"

namespace devbroker {

// Owns a context, made by Client::CreateContext(), and closes it on destruction. Each member has an
// in-order queue, and the queues run at the same time. A buffer is allocated once in each context
// that uses it, and copied only when its use moves to another. Its const methods are thread-safe.
class Context {
 public:
  // Owns nothing, like a context that was moved from.
  Context() = default;
  // For the library's own use.
  Context(std::shared_ptr<const internal::Connection> connection, v1::Context description,
          std::vector<SubDevice> members);
  Context(Context&& other) noexcept = default;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  bool valid() const { return connection_ != nullptr; }
  const std::string& id() const { return description_.id(); }
  const v1::Context& description() const { return description_; }
  const std::vector<SubDevice>& members() const { return members_; }

  // The queue of each member, in their order. A Target does not keep the context open.
  std::vector<Target> queues() const;

  // One member's queue. NOT_IN_CONTEXT for any other sub-device, even a child of a member.
  absl::StatusOr<Target> QueueOf(const SubDevice& member) const;

  // Closes the context to new jobs, and reports what the destructor can't. Queued jobs still run,
  // and no buffer loses its data. Does nothing the second time.
  absl::Status Close();

 private:
  std::shared_ptr<const internal::Connection> connection_;
  v1::Context description_;
  std::vector<SubDevice> members_;
};

}  // namespace devbroker

#endif  // DEVBROKER_CONTEXT_H_
