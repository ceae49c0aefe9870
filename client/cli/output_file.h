#ifndef DEVBROKER_CLIENT_CLI_OUTPUT_FILE_H_
#define DEVBROKER_CLIENT_CLI_OUTPUT_FILE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace devbroker::cli {

// Writes all of `bytes`. PIPE_CLOSED if the reader has gone, and otherwise WRITE_FAILED.
absl::Status WriteAll(int fd, absl::string_view name, absl::string_view bytes);

// A file that appears whole or not at all. Its data goes to a temporary file beside it, which
// Commit() renames, and which the destructor or a fatal signal removes. A device, a FIFO and
// standard output can't be replaced, and are written directly. A process has one at a time.
class OutputFile {
 public:
  // "-" is standard output. A symbolic link is followed, and an old file's permissions are kept.
  // BAD_FILE if the path can't be written.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Whether the data goes where standard output does, by any name.
  bool is_standard_output() const { return standard_output_; }

  absl::Status Write(absl::string_view bytes) { return WriteAll(fd_.get(), name_, bytes); }
  absl::Status Commit();

 private:
  OutputFile() = default;

  absl::Status Open(const std::string& path);
  absl::Status OpenTemporary(const std::string& path);
  absl::Status Unwritable(int error) const;

  UniqueFd fd_;
  std::string name_;
  bool standard_output_ = false;
  // Both are empty for a file that is written directly.
  std::string destination_;
  std::string temporary_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_OUTPUT_FILE_H_
