#ifndef DEVBROKER_SERVER_JOBS_DOWNLOAD_TASK_H_
#define DEVBROKER_SERVER_JOBS_DOWNLOAD_TASK_H_

#include <cstdint>
#include <memory>
#include <string>

#include "server/jobs/buffer.h"
#include "server/jobs/task.h"

namespace devbroker::server {

// Reads a buffer back from wherever it is, a window at each step. If there is a `client`, that is
// every window's Segment::client().
class DownloadTask final : public Task {
 public:
  DownloadTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
               Listener listener, std::shared_ptr<Buffer> buffer, std::string client);

 private:
  void Step(const Claim& claim) override;
  absl::string_view kind() const override { return "download"; }
  void Release() override;

  std::shared_ptr<Buffer> buffer_;
  const std::string client_;
  Window window_;
  uint64_t offset_ = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_DOWNLOAD_TASK_H_
