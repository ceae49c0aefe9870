#include "client/cli/npy_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/strings/match.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/exit_code.h"
#include "client/cli/npy_header.h"
#include "devbroker/tensor.h"

namespace devbroker::cli {
namespace {

// A numeric array's header is under 2 KiB. The rest of the room serves to name a structured one.
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
constexpr absl::string_view kCutHeader = "it is truncated: it ends within its header";

// Says what a file is, given that `start` is not the whole of the magic string.
absl::string_view WhyNotNpy(absl::string_view start) {
  if (start.empty()) return "it is empty";
  if (absl::StartsWith(kNpyMagic, start)) return kCutHeader;
  if (absl::StartsWith(start, "PK\3\4") || absl::StartsWith(start, "PK\5\6")) {
    return "it is a zip archive, such as an .npz, not a .npy file; pass one array from it, as in "
           "'unzip -p FILE NAME.npy | devbroker nonzero -'";
  }
  if (absl::StartsWith(start, "\x1f\x8b")) {
    return "it is compressed with gzip; pass it as in 'zcat FILE | devbroker nonzero -'";
  }
  return "it is not a .npy file: it does not start with \\x93NUMPY";
}

}  // namespace

absl::StatusOr<NpyReader> NpyReader::Open(const std::string& path) {
  const bool standard = path == "-";
  std::string name = standard ? "standard input" : Quote(path);
  UniqueFd fd(standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                       : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd.valid()) return Error(kBadFile, "can't read ", name, ": ", std::strerror(errno));
  return FromDescriptor(std::move(fd), std::move(name));
}

absl::StatusOr<NpyReader> NpyReader::FromDescriptor(UniqueFd fd, std::string name) {
  NpyReader reader(std::move(fd), std::move(name));
  if (isatty(reader.fd_.get()) != 0) return reader.Bad("it is a terminal; pipe a .npy file in");
  RETURN_IF_ERROR(reader.ReadHeader());
  RETURN_IF_ERROR(reader.CheckLength());
  return reader;
}

absl::StatusOr<size_t> NpyReader::Read(absl::Span<char> into) {
  into = into.first(std::min<uint64_t>(into.size(), data_bytes_ - done_bytes_));
  if (into.empty()) return 0;
  ASSIGN_OR_RETURN(const size_t got, Fill(into));
  done_bytes_ += got;
  if (got < into.size()) return Truncated(done_bytes_);
  if (done_bytes_ == data_bytes_) RETURN_IF_ERROR(ExpectEnd());
  return got;
}

absl::StatusOr<size_t> NpyReader::ReadLengthOfHeader() {
  ASSIGN_OR_RETURN(const std::string magic, ReadUpTo(kNpyMagic.size()));
  if (magic != kNpyMagic) return Bad(WhyNotNpy(magic));
  ASSIGN_OR_RETURN(const std::string version, ReadUpTo(2));
  if (version.size() < 2) return Bad(kCutHeader);
  const int major = static_cast<uint8_t>(version[0]);
  const int minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    return Bad(absl::StrCat("its .npy format version is ", major, ".", minor,
                            ", and only 1.0, 2.0 and 3.0 are known"));
  }
  const size_t width = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  ASSIGN_OR_RETURN(const std::string field, ReadUpTo(width));
  if (field.size() < width) return Bad(kCutHeader);
  size_t length = 0;
  for (size_t i = 0; i < width; ++i) length |= size_t{static_cast<uint8_t>(field[i])} << (8 * i);
  return length;
}

absl::Status NpyReader::ReadHeader() {
  ASSIGN_OR_RETURN(const size_t length, ReadLengthOfHeader());
  if (length > kMaxHeaderBytes) {
    return Bad(absl::StrCat("its header claims ", length, " bytes, and the limit is ",
                            FormatBytes(kMaxHeaderBytes)));
  }
  ASSIGN_OR_RETURN(const std::string header, ReadUpTo(length));
  if (header.size() < length) return Bad(kCutHeader);
  absl::StatusOr<v1::TensorSpec> spec = ParseNpyHeader(header);
  if (!spec.ok()) return Bad(spec.status().message());
  const absl::StatusOr<uint64_t> bytes = SizeInBytes(*spec);
  if (!bytes.ok()) return Bad(bytes.status().message());
  spec_ = *std::move(spec);
  data_bytes_ = *bytes;
  return absl::OkStatus();
}

absl::Status NpyReader::CheckLength() {
  struct stat file {};
  const off_t position = lseek(fd_.get(), 0, SEEK_CUR);
  if (position < 0 || fstat(fd_.get(), &file) != 0 || !S_ISREG(file.st_mode) ||
      file.st_size < position) {
    return data_bytes_ == 0 ? ExpectEnd() : absl::OkStatus();
  }
  const uint64_t present = file.st_size - position;
  if (present < data_bytes_) return Truncated(present);
  return present > data_bytes_ ? Overlong() : absl::OkStatus();
}

absl::Status NpyReader::ExpectEnd() {
  ASSIGN_OR_RETURN(const std::string extra, ReadUpTo(1));
  return extra.empty() ? absl::OkStatus() : Overlong();
}

absl::StatusOr<size_t> NpyReader::Fill(absl::Span<char> into) {
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t got = read(fd_.get(), &into[filled], into.size() - filled);
    if (got == 0) break;
    if (got > 0) {
      filled += got;
    } else if (errno == EAGAIN) {  // Another program made the pipe non-blocking.
      pollfd readable{.fd = fd_.get(), .events = POLLIN};
      poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      return Bad(std::strerror(errno));
    }
  }
  return filled;
}

absl::StatusOr<std::string> NpyReader::ReadUpTo(size_t bytes) {
  std::string text(bytes, '\0');
  ASSIGN_OR_RETURN(const size_t got, Fill(absl::MakeSpan(text)));
  text.resize(got);
  return text;
}

absl::Status NpyReader::Bad(absl::string_view cause) const {
  return Error(kBadFile, "can't read ", name_, ": ", cause);
}

absl::Status NpyReader::Truncated(uint64_t present_bytes) const {
  return Bad(absl::StrCat("it is truncated: its header calls for ", Plural(data_bytes_, "byte"),
                          " of data, and it has ", present_bytes));
}

absl::Status NpyReader::Overlong() const {
  return Bad(absl::StrCat("it has trailing bytes after the ", Plural(data_bytes_, "byte"),
                          " of data that its header calls for; it is damaged, or holds more than "
                          "one array"));
}

}  // namespace devbroker::cli
