#ifndef DEVBROKER_SERVER_STORE_DRAFT_H_
#define DEVBROKER_SERVER_STORE_DRAFT_H_

#include <filesystem>

#include "absl/status/status.h"

namespace devbroker::server {

// A database file that gets its name only once it is complete and on disk, so that a crash leaves
// all of it or none. What is not published is deleted. A folder has one draft at a time.
class Draft {
 public:
  // Deletes the draft that a crash left.
  explicit Draft(const std::filesystem::path& folder);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { Discard(); }

  const std::filesystem::path& file() const { return file_; }

  // Syncs the file, which must be closed, then its new name and the folders that lead to it. Fails
  // if `name` is taken. The caller keeps other writers out of the folder.
  absl::Status Publish(const std::filesystem::path& name);

 private:
  void Discard();

  const std::filesystem::path file_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DRAFT_H_
