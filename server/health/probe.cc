#include "server/health/probe.h"

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::server {
namespace {

// Enough for many of a GPU's work groups, and no multiple of a tile.
constexpr int64_t kRows = 251;
constexpr int64_t kColumns = 509;
constexpr uint64_t kMemoryLimit = uint64_t{8} << 20;

// One probe's data, and its context once that is open.
struct Trial {
  hal::TensorSpec spec;
  std::unique_ptr<Segment> input;
  std::unique_ptr<Segment> output;
  std::vector<int64_t> expected;
  std::shared_ptr<ContextProxy> context;
  Done done;
};

absl::Status Prepare(Trial& trial) {
  ASSIGN_OR_RETURN(trial.spec, hal::TensorSpec::Create(hal::DataType::kUint8, {kRows, kColumns}));
  ASSIGN_OR_RETURN(trial.input, Segment::Create(trial.spec.bytes()));
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t column = 0; column < kColumns; ++column) {
      if ((row * row + 3 * column) % 7 != 0) continue;
      trial.input->memory()[row * kColumns + column] = std::byte{1} << (column % 8);
      trial.expected.insert(trial.expected.end(), {row, column});
    }
  }
  ASSIGN_OR_RETURN(trial.output, Segment::Create(trial.expected.size() * sizeof(int64_t)));
  return absl::OkStatus();
}

absl::Status Verify(const Trial& trial, const absl::StatusOr<NonzeroOutcome>& outcome) {
  RETURN_IF_ERROR(outcome.status());
  const std::span<const std::byte> rows = trial.output->memory();
  if (!outcome->written || outcome->count != trial.expected.size() / 2 ||
      std::memcmp(rows.data(), trial.expected.data(), rows.size()) != 0) {
    return Error(reason::kDriverError, "the probe job gave a wrong result");
  }
  return absl::OkStatus();
}

void Run(const std::shared_ptr<Trial>& trial) {
  const NonzeroCall call{.spec = trial->spec,
                         .elements = {0, trial->spec.elements()},
                         .input = trial->input.get(),
                         .output = trial->output.get(),
                         .output_limit = trial->output->memory().size()};
  trial->context->Nonzero({.memory_limit = kMemoryLimit}, call, [trial](const auto& outcome) {
    trial->context->Close([trial, verdict = Verify(*trial, outcome)]() mutable {
      if (trial->context->lost()) {
        verdict.Update(Error(reason::kDeviceLost, "the driver ended after the probe job"));
      }
      trial->done(verdict);
    });
  });
}

}  // namespace

void Probe(const Device& device, Done done) {
  const auto trial = std::make_shared<Trial>(Trial{.done = std::move(done)});
  if (const absl::Status prepared = Prepare(*trial); !prepared.ok()) return trial->done(prepared);
  device.driver->OpenProbeContext(device.unit_ids, [trial](const auto& context) {
    if (HasReason(context.status(), reason::kNoKernels)) return trial->done(absl::OkStatus());
    if (!context.ok()) return trial->done(context.status());
    trial->context = *context;
    Run(trial);
  });
}

}  // namespace devbroker::server
