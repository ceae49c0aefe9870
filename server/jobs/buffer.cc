#include "server/jobs/buffer.h"

#include <algorithm>

namespace devbroker::server {
namespace {

bool HasData(const Buffer::Allocation& allocation) {
  return allocation.current && !allocation.proxy->lost();
}

}  // namespace

Buffer::Buffer(BufferInfo info, Budget::Charge charge, std::shared_ptr<Segment> host,
               BufferHandle handle)
    : info_(std::move(info)),
      handle_(handle),
      host_(std::move(host)),
      prepaid_(std::move(charge)) {}

Buffer::~Buffer() {
  for (const Allocation& allocation : allocations_) allocation.proxy->FreeBuffer(handle_);
}

const Buffer::Allocation* Buffer::Source() const {
  const auto found = std::ranges::find_if(allocations_, HasData);
  return found == allocations_.end() ? nullptr : &*found;
}

bool Buffer::CurrentIn(const Context& context) const {
  const Allocation* allocation = Find(context);
  return info_.spec.bytes() == 0 || (allocation != nullptr && HasData(*allocation));
}

bool Buffer::NeedsChargeFor(const Context& context) const {
  return !prepaid_ && Find(context) == nullptr;
}

void Buffer::Arrive(Allocation allocation) {
  const auto old = std::ranges::find(allocations_, allocation.context, &Allocation::context);
  if (old != allocations_.end()) {
    allocation.charge.emplace(*std::move(old->charge));
    allocations_.erase(old);
  }
  if (!allocation.charge) allocation.charge.emplace(*std::move(prepaid_));
  allocations_.push_back(std::move(allocation));
  prepaid_.reset();
  host_ = nullptr;
}

void Buffer::Evacuate(const Allocation& from, std::shared_ptr<Segment> host) {
  host_ = std::move(host);
  const auto source =
      std::ranges::find_if(allocations_, [&](const Allocation& one) { return &one == &from; });
  source->proxy->FreeBuffer(handle_);
  prepaid_.emplace(*std::move(source->charge));
  allocations_.erase(source);
}

void Buffer::ChangeIn(const Context& context) {
  for (Allocation& allocation : allocations_) {
    allocation.current = allocation.context.get() == &context;
  }
}

void Buffer::FreeSpareAllocations() {
  for (auto it = allocations_.begin(); it != allocations_.end();) {
    if (!IsSpare(*it)) {
      ++it;
      continue;
    }
    it->proxy->FreeBuffer(handle_);
    it = allocations_.erase(it);
  }
}

const Buffer::Allocation* Buffer::Find(const Context& context) const {
  const auto found = std::ranges::find_if(
      allocations_, [&](const Allocation& one) { return one.context.get() == &context; });
  return found == allocations_.end() ? nullptr : &*found;
}

bool Buffer::IsSpare(const Allocation& allocation) const {
  return allocation.context->deleted() &&
         (host_ != nullptr || std::ranges::any_of(allocations_, [&](const Allocation& other) {
            return &other != &allocation && HasData(other);
          }));
}

}  // namespace devbroker::server
