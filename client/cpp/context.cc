#include "devbroker/context.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "base/error.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"

namespace devbroker {
namespace {

Target QueueIn(const std::string& context_id, const SubDevice& member) {
  return Target::OnQueue(member.lease_id(), member.partition(), context_id, member.id());
}

}  // namespace

Context::Context(std::shared_ptr<const internal::Connection> connection, v1::Context description,
                 std::vector<SubDevice> members)
    : connection_(std::move(connection)),
      description_(std::move(description)),
      members_(std::move(members)) {}

Context& Context::operator=(Context&& other) noexcept {
  if (this != &other) {
    Close().IgnoreError();
    connection_ = std::move(other.connection_);
    description_ = std::move(other.description_);
    members_ = std::exchange(other.members_, {});
  }
  return *this;
}

// Whatever made the call fail, the daemon closes the context with its lease.
Context::~Context() { Close().IgnoreError(); }

std::vector<Target> Context::queues() const {
  std::vector<Target> queues;
  queues.reserve(members_.size());
  for (const SubDevice& member : members_) queues.push_back(QueueIn(id(), member));
  return queues;
}

absl::StatusOr<Target> Context::QueueOf(const SubDevice& member) const {
  if (!valid()) return internal::NoContext();
  if (absl::c_linear_search(members_, member)) return QueueIn(id(), member);
  return Error(reason::kNotInContext,
               member.is_root() ? "the partition itself" : "sub-device " + member.id(),
               " is not a member of context ", id(), ", and so has no queue there");
}

absl::Status Context::Close() {
  if (!valid()) return absl::OkStatus();
  const std::vector<SubDevice> members = std::exchange(members_, {});
  v1::DeleteContextRequest request;
  request.set_lease_id(members.front().lease_id());
  request.set_partition(description_.partition());
  request.set_context_id(id());
  return std::exchange(connection_, nullptr)->Call(request).status();
}

}  // namespace devbroker
