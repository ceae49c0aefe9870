#include "tests/conformance/metered_driver.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::conformance {
namespace {

auto Deadline() { return std::chrono::steady_clock::now() + std::chrono::minutes(1); }

class Buffer final : public hal::Buffer {
 public:
  Buffer(std::unique_ptr<hal::Buffer> real, hal::Context& context, Meter& meter)
      : real_(std::move(real)), context_(context), meter_(meter) {
    meter_.Allocated(real_->size());
  }
  ~Buffer() override {
    const uint64_t bytes = real_->size();
    if (meter_.auditing()) meter_.Audited(bytes, CountDirt().value_or(bytes));
    meter_.Freed(bytes);
  }

  uint64_t size() const override { return real_->size(); }
  hal::Buffer* real() const { return real_.get(); }

 private:
  absl::StatusOr<uint64_t> CountDirt() const {
    ASSIGN_OR_RETURN(const std::unique_ptr<hal::Queue> queue, context_.CreateQueue(0));
    std::vector<std::byte> contents(real_->size());
    RETURN_IF_ERROR(queue->Read({real_.get()}, contents));
    return contents.size() - std::ranges::count(contents, std::byte{0});
  }

  const std::unique_ptr<hal::Buffer> real_;
  hal::Context& context_;
  Meter& meter_;
};

hal::Buffer* Real(hal::Buffer* buffer) { return static_cast<Buffer*>(buffer)->real(); }
hal::Address Real(hal::Address address) { return {Real(address.buffer), address.offset}; }
hal::Marks Real(hal::Marks marks) { return {Real(marks.buffer), marks.elements}; }

class Queue final : public hal::Queue {
 public:
  Queue(std::unique_ptr<hal::Queue> real, Meter& meter) : real_(std::move(real)), meter_(meter) {}

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override {
    return real_->Write(from, Real(to));
  }
  absl::Status Read(hal::Address from, std::span<std::byte> to) override {
    return real_->Read(Real(from), to);
  }
  absl::Status Clear(hal::Buffer& buffer) override {
    return meter_.clearing_broken() ? absl::OkStatus() : real_->Clear(*Real(&buffer));
  }
  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override {
    RETURN_IF_ERROR(meter_.Meet());
    return real_->AddScalar(Real(first), elements, value);
  }
  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override {
    return real_->MarkNonzero(Real(input), test, piece, Real(marks));
  }
  absl::StatusOr<uint64_t> CountMarks(hal::Marks marks) override {
    RETURN_IF_ERROR(meter_.Meet());
    return real_->CountMarks(Real(marks));
  }
  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override {
    return real_->WriteCoordinates(Real(marks), shape, origin, hits, Real(output));
  }
  bool WritesAhead() const override { return real_->WritesAhead(); }
  absl::StatusOr<absl::Duration> Finish() override { return real_->Finish(); }

 private:
  const std::unique_ptr<hal::Queue> real_;
  Meter& meter_;
};

class Context final : public hal::Context {
 public:
  Context(std::unique_ptr<hal::Context> real, Meter& meter)
      : real_(std::move(real)), meter_(meter) {}

  absl::StatusOr<std::unique_ptr<hal::Queue>> CreateQueue(size_t member) override {
    ASSIGN_OR_RETURN(std::unique_ptr<hal::Queue> queue, real_->CreateQueue(member));
    return std::make_unique<Queue>(std::move(queue), meter_);
  }
  absl::StatusOr<std::unique_ptr<hal::Buffer>> Allocate(uint64_t bytes) override {
    ASSIGN_OR_RETURN(std::unique_ptr<hal::Buffer> buffer, real_->Allocate(bytes));
    return std::make_unique<Buffer>(std::move(buffer), *real_, meter_);
  }
  std::unique_ptr<hal::Buffer> Wrap(std::span<std::byte> /*host_memory*/) override {
    return nullptr;
  }
  uint64_t MarksBytes(uint64_t elements) const override { return real_->MarksBytes(elements); }

 private:
  const std::unique_ptr<hal::Context> real_;
  Meter& meter_;
};

class Device final : public hal::Device {
 public:
  Device(hal::Device& real, Meter& meter) : real_(real), meter_(meter) {}

  const hal::DeviceInfo& info() const override { return real_.info(); }
  absl::StatusOr<std::unique_ptr<hal::Context>> CreateContext(
      const std::vector<hal::UnitSet>& members) override {
    ASSIGN_OR_RETURN(std::unique_ptr<hal::Context> context, real_.CreateContext(members));
    return std::make_unique<Context>(std::move(context), meter_);
  }

 private:
  hal::Device& real_;
  Meter& meter_;
};

class Driver final : public hal::Driver {
 public:
  Driver(hal::Device& device, Meter& meter) : device_(device), meter_(meter) {}

  absl::StatusOr<hal::Listing> List() override { return hal::Listing{.devices = {device_.info()}}; }
  absl::StatusOr<std::unique_ptr<hal::Device>> Open(const std::string& /*hardware_id*/) override {
    return std::make_unique<Device>(device_, meter_);
  }

 private:
  hal::Device& device_;
  Meter& meter_;
};

}  // namespace

Meter::Reading Meter::Read() const {
  const MutexLock lock(mutex_);
  return reading_;
}

bool Meter::AwaitAtMost(uint64_t bytes) {
  const auto deadline = Deadline();
  const MutexLock lock(mutex_);
  while (reading_.bytes > bytes) {
    if (!changed_.WaitUntil(mutex_, deadline)) return false;
  }
  return true;
}

void Meter::ArrangeMeeting(int queues) {
  const MutexLock lock(mutex_);
  awaited_ = queues;
}

void Meter::Audited(uint64_t bytes, uint64_t dirty_bytes) {
  const MutexLock lock(mutex_);
  reading_.audited_bytes += bytes;
  reading_.dirty_bytes += dirty_bytes;
}

void Meter::Allocated(uint64_t bytes) {
  const MutexLock lock(mutex_);
  ++reading_.allocations;
  reading_.bytes += bytes;
  reading_.peak_bytes = std::max(reading_.peak_bytes, reading_.bytes);
}

void Meter::Freed(uint64_t bytes) {
  const MutexLock lock(mutex_);
  reading_.bytes -= bytes;
  changed_.NotifyAll();
}

absl::Status Meter::Meet() {
  const auto deadline = Deadline();
  const MutexLock lock(mutex_);
  if (awaited_ > 0) --awaited_;
  if (awaited_ == 0) changed_.NotifyAll();
  while (awaited_ > 0) {
    if (!changed_.WaitUntil(mutex_, deadline)) {
      return Error(reason::kDriverError, "the other queues did not run at the same time");
    }
  }
  return absl::OkStatus();
}

std::unique_ptr<hal::Driver> MakeMeteredDriver(hal::Device& device, Meter& meter) {
  return std::make_unique<Driver>(device, meter);
}

}  // namespace devbroker::conformance
