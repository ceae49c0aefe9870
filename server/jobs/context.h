#ifndef DEVBROKER_SERVER_JOBS_CONTEXT_H_
#define DEVBROKER_SERVER_JOBS_CONTEXT_H_

#include <functional>
#include <memory>
#include <utility>

#include "base/callback.h"
#include "base/strand.h"
#include "server/drivers/context_proxy.h"
#include "server/inventory/inventory.h"

namespace devbroker::server {

// A memory domain over some units. It exists in the driver only from its first use, and is made
// again there if the driver is lost. It serves one task at a time, on the jobs' strand.
class Context {
 public:
  Context(const Device& device, hal::UnitSet units) : device_(device), units_(std::move(units)) {}

  const Device& device() const { return device_; }
  const hal::UnitSet& units() const { return units_; }

  // Calls `opened` on the strand.
  void Open(Strand& strand, Callback<std::shared_ptr<ContextProxy>> opened) {
    if (proxy_ != nullptr && !proxy_->lost()) return opened(proxy_);
    device_.driver->OpenContext({units_},
                                strand.Wrap([this, opened = std::move(opened)](const auto& proxy) {
                                  proxy_ = proxy.value_or(nullptr);
                                  opened(proxy);
                                }));
  }

  // Calls `closed`, on any thread, once the context's memory is cleared and freed.
  void Close(std::function<void()> closed) {
    if (proxy_ == nullptr) return closed();
    std::exchange(proxy_, nullptr)->Close(std::move(closed));
  }

 private:
  const Device& device_;
  const hal::UnitSet units_;
  std::shared_ptr<ContextProxy> proxy_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_CONTEXT_H_
