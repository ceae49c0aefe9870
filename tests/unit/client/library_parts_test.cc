// The parts of the client library that need no daemon.

#include <atomic>
#include <future>
#include <memory>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "base/error.h"
#include "client/cpp/address.h"
#include "client/cpp/chunk_reader.h"
#include "client/cpp/messages.h"
#include "client/cpp/renewer.h"
#include "client/cpp/retry.h"
#include "client/cpp/row_joiner.h"
#include "devbroker/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/unit/client/scratch_folder.h"

namespace devbroker::internal {
namespace {

using ::testing::HasSubstr;

TEST(AddressTest, ReadsSocketPaths) {
  for (const char* text : {"unix:/a/b.sock", "unix:///a/b.sock", "/a/b.sock"}) {
    EXPECT_EQ(ParseAddress(text).value().target, "unix:/a/b.sock");
    EXPECT_TRUE(ParseAddress(text).value().local);
  }
  EXPECT_EQ(ParseAddress("unix:a b?#%").value().target, "unix:a%20b%3F%23%25");
}

TEST(AddressTest, KnowsWhichHostsAreLocal) {
  for (const char* text : {"localhost:1", "127.1.2.3:1", "[::1]:1", "0.0.0.0:1"}) {
    EXPECT_TRUE(ParseAddress(text).value().local) << text;
  }
  for (const char* text : {"127.example:1", "192.0.2.1:1", "[2001:db8::1]:1"}) {
    EXPECT_FALSE(ParseAddress(text).value().local) << text;
  }
}

TEST(AddressTest, RefusesTheRest) {
  for (const char* text :
       {"host", "host:", ":1", "host:0", "host:65536", "::1:5", "unix:", "a://b:1"}) {
    EXPECT_EQ(ErrorReason(ParseAddress(text).status()), "BAD_REQUEST") << text;
  }
  EXPECT_TRUE(ParseAddress("unix:" + std::string(107, 'x')).ok());
  EXPECT_FALSE(ParseAddress("unix:" + std::string(108, 'x')).ok());
}

TEST(ConnectTest, NamesTheSocketAndTheCause) {
  const ScratchFolder folder;
  const absl::Status status = Client::Connect(folder.Path("absent.sock")).status();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status.ToString(), HasSubstr("absent.sock: No such file or directory"));
}

TEST(ChunkReaderTest, ReadsMemoryAndStreamsAlike) {
  const v1::TensorSpec spec = MakeSpec(v1::DATA_TYPE_INT16, {2, 2});
  std::istringstream stream("abcdefgh and more");
  for (const HostTensor& tensor :
       {HostTensor(spec, "abcdefgh", 8), HostTensor(spec, SourceOf(stream))}) {
    ChunkReader reader = ChunkReader::Create(tensor).value();
    std::string chunk;
    ASSERT_EQ(reader.Read(5, chunk), absl::OkStatus());
    EXPECT_EQ(chunk, "abcde");
    ASSERT_EQ(reader.Read(5, chunk), absl::OkStatus());
    EXPECT_EQ(chunk, "fgh");
    EXPECT_EQ(reader.left_bytes(), 0);
  }
  EXPECT_EQ(stream.tellg(), 8);
}

TEST(ChunkReaderTest, RefusesDataThatDisagreesWithTheShape) {
  const std::vector<float> three(3);
  EXPECT_EQ(ErrorReason(ChunkReader::Create(HostTensor::Of(three, {2, 2})).status()), "BAD_TENSOR");

  std::istringstream stream("abc");
  const HostTensor tensor(MakeSpec(v1::DATA_TYPE_INT32, {}), SourceOf(stream));
  std::string chunk;
  EXPECT_EQ(ChunkReader::Create(tensor).value().Read(9, chunk).message(),
            "the shape [] needs 4 bytes, but the data has 3");
}

TEST(ChunkReaderTest, RewindsAllButASourceThatWasRead) {
  const v1::TensorSpec spec = MakeSpec(v1::DATA_TYPE_INT16, {2});
  std::istringstream stream("abcd");
  for (const HostTensor& tensor :
       {HostTensor(spec, "abcd", 4), HostTensor(spec, SourceOf(stream))}) {
    ChunkReader reader = ChunkReader::Create(tensor).value();
    EXPECT_TRUE(reader.Rewind());
    std::string chunk;
    ASSERT_EQ(reader.Read(3, chunk), absl::OkStatus());
    EXPECT_EQ(reader.Rewind(), !tensor.source());
    EXPECT_EQ(reader.left_bytes(), tensor.source() ? 1 : 4);
  }
}

TEST(RetryTest, RepeatsOnlyWhatPassesByItself) {
  Retry patient({.patience = absl::Hours(1)});
  EXPECT_TRUE(patient.After(absl::UnavailableError("down")));
  EXPECT_TRUE(patient.After(Error(reason::kShuttingDown, "stopping")));
  for (const absl::Status& lasting :
       {absl::OkStatus(), absl::DeadlineExceededError("late"), Error(reason::kDeviceLost, "lost"),
        Error(reason::kLeaseEnded, "ended")}) {
    EXPECT_FALSE(patient.After(lasting)) << lasting;
  }
  Retry hasty({.patience = absl::ZeroDuration()});
  EXPECT_FALSE(hasty.After(absl::UnavailableError("down")));
  EXPECT_TRUE(hasty.After(Error(reason::kLeaseUnsettled, "being stored")));
}

TEST(RetryTest, GivesUpAtItsPatienceItsTimeoutOrAStop) {
  const absl::Status down = absl::UnavailableError("down");
  constexpr absl::Duration kBrief = absl::Milliseconds(20);
  for (const Retry::Limits& limits :
       {Retry::Limits{.patience = kBrief},
        Retry::Limits{.patience = absl::Hours(1), .timeout = kBrief}}) {
    const Countdown least(kBrief);
    Retry retry(limits);
    for (int attempts = 0; retry.After(down); ++attempts) ASSERT_LT(attempts, 10);
    EXPECT_TRUE(least.over());
  }
  std::stop_source stop;
  Retry stopped({.patience = absl::Hours(1), .stop = stop.get_token()});
  stop.request_stop();
  EXPECT_FALSE(stopped.After(down));
}

TEST(RowJoinerTest, GivesWholeRowsWhateverTheChunkSize) {
  std::vector<int64_t> numbers(60);
  std::iota(numbers.begin(), numbers.end(), 0);
  const absl::Span<const char> bytes(reinterpret_cast<const char*>(numbers.data()), 480);
  for (const size_t rank : {1, 3, 5, 60}) {
    for (size_t step = 8; step <= bytes.size(); step += 8) {
      std::vector<int64_t> joined;
      RowJoiner joiner(rank, [&](absl::Span<const int64_t> rows) {
        EXPECT_TRUE(!rows.empty() && rows.size() % rank == 0);
        joined.insert(joined.end(), rows.begin(), rows.end());
        return absl::OkStatus();
      });
      for (size_t at = 0; at < bytes.size(); at += step) {
        ASSERT_EQ(joiner.Add(bytes.subspan(at, step)), absl::OkStatus());
      }
      EXPECT_EQ(joined, numbers);
    }
  }
}

TEST(MessagesTest, RefusesWhatTheApiCannotCarry) {
  EXPECT_TRUE(CheckUtf8("it", "zoë \\ufffd \xef\xbf\xbd \n").ok());
  EXPECT_FALSE(CheckUtf8("it", "\xc3\\\xab").ok());
  EXPECT_FALSE(ToMessage({.units = 1, .share = {{1, 2}}}).ok());
  EXPECT_FALSE(ToMessage({.units = 1, .affinity = v1::AFFINITY_DOMAIN_NUMA}).ok());
  EXPECT_FALSE(ToMessage({.denied_aspects = {"\xff"}}).ok());
  EXPECT_FALSE(ToMessage({.weights = {PointsIf(NameContains("\xff"), 1)}}).ok());
}

TEST(RenewerTest, RidesOutFailuresAndReportsTheLossOnce) {
  const std::vector<absl::Status> answers = {absl::OkStatus(), absl::UnavailableError("down"),
                                             absl::OkStatus(), Error(reason::kLeaseEnded, "gone")};
  std::atomic<size_t> calls = 0;
  std::promise<absl::Status> lost;
  {
    const Renewer renewer({.renew = [&](absl::Duration) { return answers.at(calls++); },
                           .on_lost = [&](const absl::Status& why) { lost.set_value(why); },
                           .ttl = absl::Milliseconds(3),
                           .granted = Renewer::Clock::now()});
    EXPECT_EQ(lost.get_future().get(), answers.back());
    EXPECT_EQ(renewer.status(), answers.back());
  }
  EXPECT_EQ(calls, answers.size());
}

TEST(RenewerTest, DoubtsALeaseWhoseTtlHasPassedUntilARenewalGetsThrough) {
  std::promise<void> daemon_is_back;
  const Renewer renewer({.renew =
                             [back = daemon_is_back.get_future().share()](absl::Duration) {
                               back.wait();
                               return absl::OkStatus();
                             },
                         .ttl = absl::Minutes(1),
                         .granted = Renewer::Clock::now() - std::chrono::minutes(2)});
  EXPECT_TRUE(absl::IsUnavailable(renewer.status()));
  daemon_is_back.set_value();
  const auto deadline = Renewer::Clock::now() + std::chrono::seconds(30);
  while (!renewer.status().ok() && Renewer::Clock::now() < deadline) std::this_thread::yield();
  EXPECT_EQ(renewer.status(), absl::OkStatus());
}

TEST(RenewerTest, RenewsEarlyOrGivesUpWhenToldTo) {
  std::promise<void> renewed;
  std::promise<absl::Status> lost;
  Renewer renewer({.renew =
                       [&](absl::Duration) {
                         renewed.set_value();
                         return absl::OkStatus();
                       },
                   .on_lost = [&](const absl::Status& why) { lost.set_value(why); },
                   .ttl = kNoTtl,
                   .granted = Renewer::Clock::now()});
  renewer.RenewNow();
  ASSERT_EQ(renewed.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
  const absl::Status gone = Error(reason::kLeaseEnded, "gone");
  renewer.Lose(gone);
  EXPECT_EQ(renewer.status(), gone);
  EXPECT_EQ(lost.get_future().get(), gone);
}

TEST(RenewerTest, CanBeDestroyedByItsOwnCallback) {
  std::promise<std::unique_ptr<Renewer>> handed_over;
  const auto destroyed = std::make_shared<std::promise<void>>();
  const std::future<void> done = destroyed->get_future();
  handed_over.set_value(std::make_unique<Renewer>(
      Renewer::Options{.renew = [](absl::Duration) { return Error(reason::kLeaseExpired, "gone"); },
                       .on_lost =
                           [&handed_over, destroyed](const absl::Status&) {
                             handed_over.get_future().get().reset();
                             destroyed->set_value();
                           },
                       .ttl = absl::Hours(1),
                       .granted = Renewer::Clock::now(),
                       .renew_at_once = true}));
  EXPECT_EQ(done.wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

}  // namespace
}  // namespace devbroker::internal
