// Times calls of the C++ library for tools/bench.py, and prints the seconds of each.
//
//   bench_library small ADDRESS DEVICE RUNS        nonzero of 1,024 elements, there and back
//   bench_library tenant ADDRESS DEVICE RUNS       nonzero of a resident MiB, on an eighth of
//   DEVICE bench_library hog ADDRESS DEVICE               works on the rest, until it is killed
//   bench_library upload ADDRESS BYTES RUNS
//   bench_library download ADDRESS BYTES RUNS

#include <algorithm>
#include <cstdint>
#include <deque>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "devbroker/client.h"
#include "tests/bench/timing.h"

namespace devbroker {
namespace {

constexpr uint32_t kTenantShare = 8;
constexpr size_t kHitEvery = 10;

template <typename T>
T Need(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().message());
  return *std::move(result);
}

template <typename T>
std::vector<T> WithHits(size_t elements) {
  std::vector<T> values(elements);
  for (size_t i = kHitEvery - 1; i < elements; i += kHitEvery) values[i] = 1;
  return values;
}

// The result is freed outside the time.
double TimeNonzero(const Client& client, const Input& input, size_t elements,
                   const NonzeroOptions& options) {
  NonzeroResult result;
  const double seconds = SecondsFor([&] { result = Need(client.Nonzero(input, options)); });
  if (result.count() != elements / kHitEvery) Fail("the count is wrong");
  return seconds;
}

void Small(const Client& client, const std::string& device, uint64_t runs) {
  const Lease lease = Need(client.Acquire({.device = device}));
  const std::vector<float> values = WithHits<float>(1024);
  PrintSamples(runs, [&] {
    return TimeNonzero(client, HostTensor::Of(values), values.size(), {.target = lease});
  });
}

void Tenant(const Client& client, const std::string& device, uint64_t runs) {
  const Lease lease = Need(client.Acquire({.device = device, .share = {{1, kTenantShare}}}));
  const std::vector<uint8_t> values = WithHits<uint8_t>(size_t{1} << 20);
  const Buffer input = Need(client.Upload(HostTensor::Of(values), lease));
  PrintSamples(runs, [&] {
    return TimeNonzero(client, input, values.size(), {.target = lease, .output = Output::kBuffer});
  });
}

// Each result has another size, up to 200 MiB, and several jobs are always queued.
[[noreturn]] void Hog(const Client& client, const std::string& device) {
  constexpr size_t kQueued = 4;
  uint32_t units = 0;
  const v1::ListDevicesResponse listing = Need(client.Devices());
  for (const v1::Device& each : listing.devices()) {
    if (each.id() == device) units = each.units();
  }
  const Lease lease =
      Need(client.Acquire({.device = device, .units = units - units / kTenantShare}));
  const std::vector<uint8_t> values = WithHits<uint8_t>(size_t{1} << 28);
  const Buffer input = Need(client.Upload(HostTensor::Of(values), lease));
  std::mt19937_64 random(units);
  std::uniform_int_distribution<uint64_t> size(values.size() / 16, values.size());
  std::deque<Job> jobs;
  for (size_t done = 0;; ++done) {
    while (jobs.size() < kQueued) {
      jobs.push_back(
          Need(client.SubmitNonzero(input.Window(0, {size(random)}), Output::kBuffer, lease)));
    }
    Need(jobs.front().Wait());
    jobs.pop_front();
    if (done == 0) std::cout << "working\n" << std::flush;
  }
}

void Transfer(const Client& client, bool upload, uint64_t bytes, uint64_t runs) {
  const Lease lease = Need(client.Acquire({.device = "cpu"}));
  const std::vector<uint8_t> values(bytes, 1);
  Buffer buffer = Need(client.Upload(HostTensor::Of(values), lease));
  PrintSamples(runs, [&] {
    if (upload && !buffer.Free().ok()) Fail("can't free the buffer");
    return SecondsFor([&] {
      if (upload) {
        buffer = Need(client.Upload(HostTensor::Of(values), lease));
      } else if (!buffer.Download([](absl::Span<const char>) { return absl::OkStatus(); }).ok()) {
        Fail("the download failed");
      }
    });
  });
}

void Run(const std::vector<std::string>& words) {
  if (words.size() < 3) Fail("too few arguments");
  const std::string& mode = words[0];
  const Client client = Need(Client::Connect(words[1]));
  if (mode == "hog") Hog(client, words[2]);
  const uint64_t runs = Number(words.back());
  if (mode == "small") return Small(client, words[2], runs);
  if (mode == "tenant") return Tenant(client, words[2], runs);
  if (mode != "upload" && mode != "download") Fail("unknown mode " + mode);
  Transfer(client, mode == "upload", Number(words[2]), runs);
}

}  // namespace
}  // namespace devbroker

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  devbroker::Run({argv + 1, argv + argc});
}
