// The whole nonzero job, as a driver process runs it.

#include <algorithm>
#include <random>

#include "backends/host/memory_pool.h"
#include "backends/host/nonzero.h"
#include "base/error.h"
#include "tests/conformance/device_test.h"

namespace devbroker::conformance {
namespace {

using hal::DataType;
using hal::Shape;

constexpr uint64_t kAmpleBudget = 256 << 20;

// Refuses to use host memory in place, so that staging runs on every device.
class CopyingContext final : public hal::Context {
 public:
  explicit CopyingContext(hal::Context& real) : real_(real) {}

  absl::StatusOr<std::unique_ptr<hal::Queue>> CreateQueue(size_t member) override {
    return real_.CreateQueue(member);
  }
  absl::StatusOr<std::unique_ptr<hal::Buffer>> Allocate(uint64_t bytes) override {
    return real_.Allocate(bytes);
  }
  std::unique_ptr<hal::Buffer> Wrap(std::span<std::byte> /*host_memory*/) override {
    return nullptr;
  }
  uint64_t MarksBytes(uint64_t elements) const override { return real_.MarksBytes(elements); }

 private:
  hal::Context& real_;
};

host::HostMemory MemoryOf(std::vector<int64_t>& values) {
  return std::as_writable_bytes(std::span(values));
}

class JobTest : public DeviceTest {
 protected:
  // A job that counts the whole of `input`, from host memory.
  static host::NonzeroJob JobFor(Input& input, const Shape& shape) {
    return {hal::TensorSpec::Create(input.type, shape).value(),
            {0, input.elements()},
            host::HostMemory(input.bytes),
            host::CountOnly{}};
  }

  absl::StatusOr<host::NonzeroResult> RunJob(const host::NonzeroJob& job, host::MemoryPool& pool) {
    wire::Reply trace;
    host::TracedQueue traced(queue(), trace);
    return host::RunNonzero(job, pool, traced);
  }

  void ExpectInHostMemory(host::NonzeroJob job, host::MemoryPool& pool,
                          std::span<const uint64_t> hits) {
    std::vector<int64_t> expected = CoordinatesOf(hits, job.spec.shape());
    expected.resize(expected.size() + hal::kMaxRank, -1);  // A guard.
    std::vector<int64_t> rows(expected.size(), -1);
    job.output = MemoryOf(rows).first(hits.size() * job.spec.coordinate_bytes());
    ASSERT_OK_AND_ASSIGN(const host::NonzeroResult result, RunJob(job, pool));
    EXPECT_EQ(result.count, hits.size());
    EXPECT_TRUE(result.written);
    EXPECT_EQ(result.device_time > absl::ZeroDuration(), job.elements.count > 0);
    EXPECT_OK(CompareRows(rows, expected, 1));
  }

  void ExpectOnDevice(host::NonzeroJob job, host::MemoryPool& pool, std::span<const uint64_t> hits,
                      host::Forecast* forecast = nullptr) {
    const std::vector<int64_t> expected = CoordinatesOf(hits, job.spec.shape());
    const uint64_t limit = forecast != nullptr ? UINT64_MAX : expected.size() * sizeof(int64_t);
    job.output = host::KeepOnDevice{limit, forecast};
    ASSERT_OK_AND_ASSIGN(const host::NonzeroResult result, RunJob(job, pool));
    EXPECT_EQ(result.count, hits.size());
    EXPECT_TRUE(result.written);
    ASSERT_EQ(result.kept == nullptr, expected.empty());
    if (expected.empty()) return;
    EXPECT_LE(result.kept->size(), expected.size() * (sizeof(int64_t) + 1));
    std::vector<int64_t> rows(expected.size());
    ASSERT_OK(queue().Read({result.kept.get()}, MemoryOf(rows)));
    EXPECT_OK(CompareRows(rows, expected, job.spec.shape().size()));
  }

  void ExpectCountAlone(const host::NonzeroJob& job, host::MemoryPool& pool, uint64_t count) {
    ASSERT_OK_AND_ASSIGN(const host::NonzeroResult result, RunJob(job, pool));
    EXPECT_EQ(result.count, count);
    EXPECT_FALSE(result.written);
    EXPECT_EQ(result.kept, nullptr);
  }

  // From host memory and from the device, to each kind of output.
  void ExpectOnEveryRoute(Input input, const Shape& shape, host::MemoryPool& pool) {
    SCOPED_TRACE(absl::StrCat(hal::NameOf(input.type), " ", hal::FormatShape(shape)));
    const std::vector<uint64_t> hits = HitsOf(input);
    const uint64_t offset = SizeOf(input.type);
    ASSERT_OK_AND_ASSIGN(const auto resident, context().Allocate(offset + input.bytes.size()));
    if (!input.bytes.empty()) {
      ASSERT_OK(queue().Write(input.bytes, {resident.get(), offset}));
    }
    host::NonzeroJob job = JobFor(input, shape);
    for (const bool on_device : {false, true}) {
      if (on_device) job.input = hal::Address{resident.get(), offset};
      ExpectCountAlone(job, pool, hits.size());
      ExpectInHostMemory(job, pool, hits);
      ExpectOnDevice(job, pool, hits);
    }
  }
};

TEST_F(JobTest, ResultsAreExactWhetherOrNotTheirSizeWasForeseen) {
  host::MemoryPool pool(context());
  for (const Shape& shape : {Shape{50, 41, 3}, Shape{3, hal::kMarkAlignment + 5}}) {
    host::Forecast forecast;
    ASSERT_OK_AND_ASSIGN(const auto resident, context().Allocate(ElementsOf(shape)));
    uint64_t seed = 0;
    // After each steady run: somewhat fewer, more, far fewer, and none.
    for (const double next : {0.48, 0.55, 0.1, 0.0}) {
      for (const double density : {0.5, 0.5, 0.5, next}) {
        Input input = RandomInput(DataType::kBool, ElementsOf(shape), density, seed);
        ASSERT_OK(queue().Write(input.bytes, {resident.get()}));
        host::NonzeroJob job = JobFor(input, shape);
        job.input = hal::Address{resident.get()};
        EXPECT_TRUE(density == 0.5 || forecast.steady);
        ExpectOnDevice(job, pool, HitsOf(input), &forecast);
      }
      EXPECT_EQ(forecast.steady, next == 0.48);
      ++seed;
    }
  }
}

TEST_F(JobTest, EveryRankOnEveryRoute) {
  host::MemoryPool pool(context());
  pool.group()->SetBudget(kAmpleBudget);
  const std::vector<DataType> types = AllTypes();
  std::mt19937_64 random(1);
  for (size_t rank = 0; rank <= hal::kMaxRank; ++rank) {
    Shape shape(rank, 1);
    while (rank > 0 && ElementsOf(shape) < 1000) ++shape[random() % rank];
    ExpectOnEveryRoute(RandomInput(types[rank % types.size()], ElementsOf(shape), 0.4, rank), shape,
                       pool);
  }
}

TEST_F(JobTest, ScalarsEmptyTensorsAndNoHits) {
  host::MemoryPool pool(context());
  for (const DataType type : AllTypes()) {
    ExpectOnEveryRoute(RandomInput(type, 1, 0.0), {}, pool);
    ExpectOnEveryRoute(RandomInput(type, 1, 1.0), {}, pool);
  }
  for (const Shape& shape :
       {Shape{0}, {0, 5}, {5, 0}, {1 << 30, 0, 1 << 30}, Shape(hal::kMaxRank, 0)}) {
    ExpectOnEveryRoute({DataType::kInt32, {}}, shape, pool);
  }
  ExpectOnEveryRoute(RandomInput(DataType::kFloat64, 77'000, 0.0), {77, 1000}, pool);
}

TEST_F(JobTest, ATightBudgetStagesInputAndResult) {
  CopyingContext copying(context());
  host::MemoryPool pool(copying);
  for (const DataType type : TypesOfEachWidth()) {
    const Shape shape = {3, 1009, 1103 / SizeOf(type)};
    Input input =
        RandomInput(type, ElementsOf(shape), 150'000.0 / static_cast<double>(ElementsOf(shape)));
    const std::vector<uint64_t> hits = HitsOf(input);
    ASSERT_GT(input.bytes.size(), 2 * host::kWorkingAllowance);
    ASSERT_GT(hits.size() * shape.size() * sizeof(int64_t), 2 * host::kWorkingAllowance);
    host::NonzeroJob job = JobFor(input, shape);
    ExpectInHostMemory(job, pool, hits);
    job.output = host::KeepOnDevice{kAmpleBudget};
    ExpectCountAlone(job, pool, hits.size());
  }
}

TEST_F(JobTest, PartOfATensor) {
  host::MemoryPool pool(context());
  pool.group()->SetBudget(kAmpleBudget);
  const Shape shape = {101, 11, 103};
  Input input = RandomInput(DataType::kFloat16, ElementsOf(shape), 0.3);
  ASSERT_OK_AND_ASSIGN(const auto resident, context().Allocate(input.bytes.size()));
  ASSERT_OK(queue().Write(input.bytes, {resident.get()}));
  for (const hal::Range part :
       {hal::Range{0, 1}, {7, 0}, {12'345, 70'001}, {input.elements() - 99, 99}}) {
    std::vector<uint64_t> hits = HitsOf(input);
    std::erase_if(hits,
                  [&](uint64_t hit) { return hit < part.first || hit >= part.first + part.count; });
    host::NonzeroJob job = JobFor(input, shape);
    job.elements = part;
    ExpectInHostMemory(job, pool, hits);
    job.input = hal::Address{resident.get()};
    ExpectOnDevice(job, pool, hits);
  }
}

TEST_F(JobTest, AResultThatDoesNotFitIsOnlyCounted) {
  host::MemoryPool pool(context());
  Input input = RandomInput(DataType::kBool, 1000, 1.0);
  host::NonzeroJob job = JobFor(input, {1000});
  std::vector<int64_t> rows(999, -1);
  job.output = MemoryOf(rows);
  ExpectCountAlone(job, pool, 1000);
  EXPECT_EQ(std::ranges::count(rows, -1), 999);
  job.output = host::KeepOnDevice{1000 * sizeof(int64_t) - 1};
  ExpectCountAlone(job, pool, 1000);
}

TEST_F(JobTest, MarksPastTheBudgetAreRefusedAndThePoolStaysUsable) {
  host::MemoryPool pool(context());
  Input input{DataType::kBool, Bytes(9 * host::kWorkingAllowance)};
  EXPECT_EQ(ReasonOf(RunJob(JobFor(input, {input.elements()}), pool).status()),
            reason::kOverBudget.name);
  ExpectOnEveryRoute(RandomInput(DataType::kInt8, 600, 0.5), {20, 30}, pool);
}

}  // namespace
}  // namespace devbroker::conformance
