#ifndef DEVBROKER_TESTS_FAULTS_FAULTY_DISK_H_
#define DEVBROKER_TESTS_FAULTS_FAULTY_DISK_H_

#include <sqlite3.h>

#include <cstdint>
#include <functional>
#include <string_view>

namespace devbroker::faults {

enum class Fault : uint8_t {
  kNone,
  kFull,         // No file can grow.
  kNoRoom,       // No write has room, as on a full disk that copies on write.
  kWriteError,   // Writes fail.
  kSyncError,    // A sync stores everything, and reports failure.
  kSyncLoss,     // A sync fails halfway. Reads still see the rest, but no later sync stores it.
  kSyncIgnored,  // A sync stores nothing, and reports success. Nothing can survive this.
};

// While it lives, SQLite's files are on a disk with a volatile cache: what is written reaches the
// real file only when it is synced or closed, sector by sector in a random order. So killing the
// process, or copying its files, shows what a power loss would leave. Each connection has its own
// cache, and must be closed before this is destroyed.
class FaultyDisk {
 public:
  // Called on SQLite's threads. They may block, to stall the disk.
  struct Hooks {
    std::function<Fault(std::string_view file)> fault;
    // A random part of what is being synced is stored, and the rest is not.
    std::function<void()> halfway = [] {};
  };

  FaultyDisk(Hooks hooks, uint32_t seed);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

 private:
  static int Open(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags, int* granted);

  const Hooks hooks_;
  const uint32_t seed_;
  sqlite3_vfs* const real_;
  sqlite3_vfs vfs_;
};

}  // namespace devbroker::faults

#endif  // DEVBROKER_TESTS_FAULTS_FAULTY_DISK_H_
