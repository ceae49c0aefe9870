#include "client/cli/check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::cli {
namespace {

// For each job and transfer. It allows for a driver's start; a device that hangs fails the check.
constexpr absl::Duration kPatience = absl::Minutes(1);

constexpr int64_t kPatternRows = 37;
constexpr int64_t kPatternColumns = 129;

// Zeros among numbers of both signs, in no step with a row, a vector or a warp.
int32_t PatternAt(int64_t index) {
  return index % 3 == 0 || index % 11 < 4 ? 0 : static_cast<int32_t>(index % 2 ? index : -index);
}

std::vector<int64_t> PatternCoordinates() {
  std::vector<int64_t> coordinates;
  for (int64_t i = 0; i < kPatternRows * kPatternColumns; ++i) {
    if (PatternAt(i) == 0) continue;
    coordinates.push_back(i / kPatternColumns);
    coordinates.push_back(i % kPatternColumns);
  }
  return coordinates;
}

// The driver calls that are made for a lease from some moment on.
class Trace {
 public:
  static absl::StatusOr<Trace> FromNow(const Client& client, const Target& lease) {
    ASSIGN_OR_RETURN(const std::vector<v1::DriverCall> earlier, client.DriverCalls(lease));
    return Trace(client, lease, earlier.empty() ? 0 : earlier.back().number());
  }

  absl::StatusOr<std::vector<v1::DriverCall>> Calls() const {
    ASSIGN_OR_RETURN(std::vector<v1::DriverCall> calls, client_.DriverCalls(lease_));
    std::erase_if(calls, [&](const v1::DriverCall& call) { return call.number() <= start_; });
    return calls;
  }

 private:
  Trace(Client client, Target lease, uint64_t start)
      : client_(std::move(client)), lease_(std::move(lease)), start_(start) {}

  Client client_;
  Target lease_;
  uint64_t start_;
};

Target QueueOf(const SubDevice& root) { return Target::OnQueue(root.lease_id(), root.partition()); }

// The members of each of the layout's contexts.
absl::StatusOr<std::vector<std::vector<SubDevice>>> Arrange(const SubDevice& root, Layout layout,
                                                            Halving halving) {
  using Groups = std::vector<std::vector<SubDevice>>;
  if (!CanHalve(root, halving)) return Groups{{root}};
  ASSIGN_OR_RETURN(const std::vector<SubDevice> children,
                   halving == Halving::kEqually
                       ? root.SplitEqually(root.units().size() / 2)
                       : root.SplitByAffinity(v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE));
  if (children.size() < 2) {
    return absl::InternalError(absl::StrCat("the split gave ", Plural(children.size(), "part")));
  }
  if (layout == Layout::kSeparate) return Groups{{children[0]}, {children[1]}};
  if (layout == Layout::kShared) return Groups{{children[0], children[1]}};
  return Groups{{root, children[0], children[1]}};
}

}  // namespace

absl::string_view NameOf(Layout layout) {
  if (layout == Layout::kSeparate) return "separate";
  return layout == Layout::kShared ? "shared" : "fused";
}

bool CanHalve(const SubDevice& root, Halving halving) {
  return halving == Halving::kEqually ? root.CanSplit(v1::SPLIT_MODE_EQUALLY)
                                      : root.CanSplit(v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE);
}

CallCounts CountCalls(absl::Span<const v1::DriverCall> calls) {
  CallCounts counts;
  for (const v1::DriverCall& call : calls) {
    if (call.call() == "context") ++counts.contexts;
    if (call.call() == "allocation") ++counts.allocations;
    if (call.call() == "write" && call.between_contexts()) ++counts.copies;
    if (call.call() == "read" && !call.between_contexts()) ++counts.host_reads;
  }
  return counts;
}

absl::StatusOr<LayoutRun> RunLayout(const Client& client, const SubDevice& root, Layout layout,
                                    Halving halving) {
  ASSIGN_OR_RETURN(const Trace trace, Trace::FromNow(client, QueueOf(root)));
  ASSIGN_OR_RETURN(const std::vector<std::vector<SubDevice>> groups,
                   Arrange(root, layout, halving));
  std::vector<Context> contexts;
  for (const std::vector<SubDevice>& members : groups) {
    ASSIGN_OR_RETURN(contexts.emplace_back(), client.CreateContext(members));
  }
  // It is freed before the contexts close, so that they have no data to save.
  const std::vector<int32_t> ones(kCheckedElements, 1);
  ASSIGN_OR_RETURN(const Buffer buffer,
                   client.Upload(HostTensor::Of(ones), QueueOf(root), {.timeout = kPatience}));
  LayoutRun run{.layout = layout};
  for (const Context& context : contexts) {
    for (const SubDevice& member : context.members()) {
      ASSIGN_OR_RETURN(const Target queue, context.QueueOf(member));
      RETURN_IF_ERROR(
          client.AddScalar(buffer, 1, {.target = queue, .timeout = kPatience}).status());
      run.members.push_back(member.description());
    }
  }
  ASSIGN_OR_RETURN(run.values, buffer.Download<int32_t>({.timeout = kPatience}));
  ASSIGN_OR_RETURN(run.calls, trace.Calls());
  return run;
}

absl::StatusOr<PatternRun> RunPattern(const Client& client, const SubDevice& root) {
  std::vector<int32_t> values(kPatternRows * kPatternColumns);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = PatternAt(i);
  ASSIGN_OR_RETURN(const Trace trace, Trace::FromNow(client, QueueOf(root)));
  ASSIGN_OR_RETURN(NonzeroResult result,
                   client.Nonzero(HostTensor::Of(values, {kPatternRows, kPatternColumns}),
                                  {.target = QueueOf(root), .timeout = kPatience}));
  PatternRun run{.count = result.count(), .coordinates = std::move(result.coordinates)};
  ASSIGN_OR_RETURN(run.calls, trace.Calls());
  return run;
}

std::vector<std::string> ProblemsOf(const LayoutRun& run) {
  std::vector<std::string> problems;
  const auto expect = [&](absl::string_view what, size_t found, size_t wanted) {
    if (found == wanted) return;
    problems.push_back(absl::StrCat("in the ", NameOf(run.layout), " layout, the number of ", what,
                                    " is ", found, ", and should be ", wanted));
  };
  const bool two_contexts = run.layout == Layout::kSeparate && run.members.size() > 1;
  const CallCounts counts = CountCalls(run.calls);
  expect("contexts", counts.contexts, two_contexts ? 2 : 1);
  expect("allocations", counts.allocations, two_contexts ? 2 : 1);
  expect("copies", counts.copies, two_contexts ? 1 : 0);
  expect("reads to the host", counts.host_reads, 1);
  expect("values", run.values.size(), kCheckedElements);

  const auto sum = static_cast<int32_t>(1 + run.members.size());
  const auto wrong = [sum](int32_t value) { return value != sum; };
  if (const auto first = std::ranges::find_if(run.values, wrong); first != run.values.end()) {
    problems.push_back(
        absl::StrCat("in the ", NameOf(run.layout), " layout, element ", first - run.values.begin(),
                     " is ", *first, ", and should be ", sum, " (",
                     Plural(std::ranges::count_if(run.values, wrong), "wrong value"), " in all)"));
  }
  return problems;
}

std::vector<std::string> ProblemsOf(const PatternRun& run) {
  const std::vector<int64_t> wanted = PatternCoordinates();
  if (run.count != wanted.size() / 2) {
    return {absl::StrCat("nonzero found ", Plural(run.count, "element"), ", and should find ",
                         wanted.size() / 2)};
  }
  if (run.coordinates == wanted) return {};
  const auto first = std::ranges::mismatch(wanted, run.coordinates).in1;
  return {absl::StrCat("nonzero's coordinates first differ from the pattern's in row ",
                       (first - wanted.begin()) / 2)};
}

}  // namespace devbroker::cli
