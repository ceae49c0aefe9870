// The experiments of `check`, and what they must give.

#ifndef DEVBROKER_CLIENT_CLI_CHECK_H_
#define DEVBROKER_CLIENT_CLI_CHECK_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "devbroker/client.h"

namespace devbroker::cli {

// How the two children of a device are put into contexts.
enum class Layout : uint8_t {
  kSeparate,  // A context for each.
  kShared,    // One context of both.
  kFused,     // One context of both and their root.
};
inline constexpr std::array kLayouts = {Layout::kSeparate, Layout::kShared, Layout::kFused};
absl::string_view NameOf(Layout layout);

// How the two children are made: they are the first two of a split into halves, or of one at the
// first affinity domain that divides the device.
enum class Halving : uint8_t { kEqually, kAffinity };
bool CanHalve(const SubDevice& root, Halving halving);

inline constexpr size_t kCheckedElements = 1024;

struct CallCounts {
  size_t contexts = 0;
  size_t allocations = 0;
  size_t copies = 0;  // From one context to another.
  size_t host_reads = 0;
};
CallCounts CountCalls(absl::Span<const v1::DriverCall> calls);

// What came of adding 1 to a buffer of ones on each member in turn.
struct LayoutRun {
  Layout layout = Layout::kShared;
  // In the order of their turns. The root is the only one if it can't be halved.
  std::vector<v1::SubDevice> members;
  std::vector<v1::DriverCall> calls;
  std::vector<int32_t> values;
};

// What came of a nonzero on a fixed pattern.
struct PatternRun {
  uint64_t count = 0;
  std::vector<int64_t> coordinates;
  std::vector<v1::DriverCall> calls;
};

// Nothing else may use the lease meanwhile, or its calls are counted too.
absl::StatusOr<LayoutRun> RunLayout(const Client& client, const SubDevice& root, Layout layout,
                                    Halving halving);
absl::StatusOr<PatternRun> RunPattern(const Client& client, const SubDevice& root);

// A sentence for each way in which a run differs from that of a device that works.
std::vector<std::string> ProblemsOf(const LayoutRun& run);
std::vector<std::string> ProblemsOf(const PatternRun& run);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_CHECK_H_
