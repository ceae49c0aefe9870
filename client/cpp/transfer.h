// What a transfer does with its data, whether that goes through streams or shared memory.

#ifndef DEVBROKER_CLIENT_CPP_TRANSFER_H_
#define DEVBROKER_CLIENT_CPP_TRANSFER_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/chunk_reader.h"
#include "devbroker/tensor.h"
#include "devbroker/v1/job.pb.h"

namespace devbroker::internal {

absl::Status BrokenStream();

// Tells `progress`, if there is one, how much of `data` has been read.
void ReportSent(const ChunkReader& data, const ProgressCallback& progress);

// Passes chunks on to a sink, and never more than the announced size.
class Receiver {
 public:
  Receiver(const Sink& sink, const ProgressCallback& progress) : sink_(sink), progress_(progress) {}

  void Expect(uint64_t bytes) { state_.total_bytes = bytes; }
  bool complete() const { return state_.done_bytes == state_.total_bytes; }

  absl::Status Take(absl::Span<const char> chunk);

 private:
  const Sink& sink_;
  const ProgressCallback& progress_;
  Progress state_{.direction = Progress::Direction::kReceiving};
};

// Follows the answers to a nonzero job. Its coordinates go to `receiver`.
class NonzeroAnswers {
 public:
  using OnCount = std::function<absl::Status(const v1::NonzeroResult&)>;

  NonzeroAnswers(const v1::NonzeroJob& job, const OnCount& on_count, Receiver& receiver)
      : job_(job), on_count_(on_count), receiver_(receiver) {}

  template <typename Response>
  absl::Status Take(const Response& response) {
    if (response.has_job()) ended_ = response.job();
    return response.has_counted() ? Count(response.counted()) : absl::OkStatus();
  }

  // Once the call has ended well.
  absl::StatusOr<v1::Job> Finish();

 private:
  absl::Status Count(const v1::NonzeroResult& counted);

  const v1::NonzeroJob& job_;
  const OnCount& on_count_;
  Receiver& receiver_;
  bool counted_ = false;
  std::optional<v1::Job> ended_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_TRANSFER_H_
