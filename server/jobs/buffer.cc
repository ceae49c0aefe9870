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
    : info_(std::move(info)), handle_(handle), host_(std::move(host)) {
  charges_.push_back(std::move(charge));
}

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
  return !allocations_.empty() && Find(context) == nullptr;
}

void Buffer::Arrive(Allocation allocation, std::optional<Budget::Charge> charge) {
  allocations_.remove_if([&](const Allocation& old) { return old.context == allocation.context; });
  allocations_.push_back(std::move(allocation));
  if (charge) charges_.push_back(*std::move(charge));
  host_ = nullptr;
}

void Buffer::ChangeIn(const Context& context) {
  for (Allocation& allocation : allocations_) {
    allocation.current = allocation.context.get() == &context;
  }
}

bool Buffer::HasSpareAllocation() const {
  return std::ranges::any_of(allocations_, [&](const Allocation& one) { return IsSpare(one); });
}

void Buffer::FreeSpareAllocations() {
  for (auto it = allocations_.begin(); it != allocations_.end();) {
    if (!IsSpare(*it)) {
      ++it;
      continue;
    }
    it->proxy->FreeBuffer(handle_);
    it = allocations_.erase(it);
    charges_.pop_back();
  }
}

const Buffer::Allocation* Buffer::Find(const Context& context) const {
  const auto found = std::ranges::find_if(
      allocations_, [&](const Allocation& one) { return one.context.get() == &context; });
  return found == allocations_.end() ? nullptr : &*found;
}

bool Buffer::IsSpare(const Allocation& allocation) const {
  return allocation.context->deleted() &&
         std::ranges::any_of(allocations_, [&](const Allocation& other) {
           return &other != &allocation && HasData(other);
         });
}

}  // namespace devbroker::server
