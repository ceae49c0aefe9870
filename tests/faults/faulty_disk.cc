#include "tests/faults/faulty_disk.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace devbroker::faults {
namespace {

using Offset = sqlite3_int64;

constexpr Offset kSectorBytes = 512;

// A real file behind a cache.
class CachedFile {
 public:
  CachedFile(const FaultyDisk::Hooks& hooks, const char* name, int real_bytes, uint32_t seed)
      : hooks_(hooks), name_(name == nullptr ? "" : name), real_(real_bytes), random_(seed) {}

  sqlite3_file* real() { return reinterpret_cast<sqlite3_file*>(real_.data()); }

  int Close() {
    const int stored = Store(UnsyncedSectors());
    const int closed = io().xClose(real());
    return stored != SQLITE_OK ? stored : closed;
  }

  int Read(void* out, int count, Offset offset) {
    const int code = io().xRead(real(), out, count, offset);  // Fills a short read with zeros.
    if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ) return code;
    const Offset end = offset + count;
    for (auto it = cache_.lower_bound(offset - offset % kSectorBytes);
         it != cache_.end() && it->first < end; ++it) {
      const Offset from = std::max(offset, it->first);
      const Offset to = std::min(end, it->first + std::ssize(it->second.bytes));
      if (from >= to) continue;
      std::memcpy(static_cast<char*>(out) + (from - offset),
                  it->second.bytes.data() + (from - it->first), to - from);
    }
    return end <= Length() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  }

  int Write(const void* in, int count, Offset offset) {
    const Offset end = offset + count;
    const Offset length = Length();
    const Fault fault = hooks_.fault(name_);
    if (fault == Fault::kNoRoom || (fault == Fault::kFull && end > length)) return SQLITE_FULL;
    if (fault == Fault::kWriteError) return SQLITE_IOERR_WRITE;
    for (Offset start = offset - offset % kSectorBytes; start < end; start += kSectorBytes) {
      std::string bytes(std::min(kSectorBytes, std::max(length, end) - start), '\0');
      const Offset from = std::max(offset, start);
      const Offset to = std::min(end, start + kSectorBytes);
      if (to - from < std::ssize(bytes)) Read(bytes.data(), static_cast<int>(bytes.size()), start);
      std::memcpy(bytes.data() + (from - start), static_cast<const char*>(in) + (from - offset),
                  to - from);
      cache_[start] = {std::move(bytes)};
    }
    return SQLITE_OK;
  }

  int Truncate(Offset length) {
    cache_.erase(cache_.lower_bound(length), cache_.end());
    if (!cache_.empty()) {
      auto& [start, sector] = *cache_.rbegin();
      sector.bytes.resize(std::min<Offset>(std::ssize(sector.bytes), length - start));
    }
    return io().xTruncate(real(), length);
  }

  // The real file needs no sync: it stands for the platter, and outlives the process.
  int Sync(int /*flags*/) {
    const Fault fault = hooks_.fault(name_);
    if (fault == Fault::kSyncIgnored) return SQLITE_OK;
    std::vector<Offset> sectors = UnsyncedSectors();
    std::ranges::shuffle(sectors, random_);
    const size_t early = random_() % 4 == 0 ? sectors.size() : random_() % (sectors.size() + 1);
    if (const int code = Store(std::span(sectors).first(early)); code != SQLITE_OK) return code;
    hooks_.halfway();
    const std::span<Offset> late = std::span(sectors).subspan(early);
    if (fault == Fault::kSyncLoss) {
      for (const Offset start : late) cache_.at(start).unsynced = false;
      return SQLITE_IOERR_FSYNC;
    }
    const int code = Store(late);
    return fault == Fault::kSyncError ? SQLITE_IOERR_FSYNC : code;
  }

  int Size(Offset* length) {
    *length = Length();
    return SQLITE_OK;
  }

  // The index of the write-ahead log is a file too, and grows when more of it is mapped.
  int MapIndex(int region, int bytes, int extend, void volatile** address) {
    const Fault fault = hooks_.fault(name_ + "-shm");
    const bool full = fault == Fault::kFull || fault == Fault::kNoRoom;
    const int code = io().xShmMap(real(), region, bytes, full ? 0 : extend, address);
    return code == SQLITE_OK && extend != 0 && *address == nullptr ? SQLITE_IOERR_SHMSIZE : code;
  }

 private:
  struct Sector {
    std::string bytes;
    bool unsynced = true;
  };

  const sqlite3_io_methods& io() { return *real()->pMethods; }

  Offset Length() {
    Offset length = 0;
    io().xFileSize(real(), &length);
    if (cache_.empty()) return length;
    const auto& [start, sector] = *cache_.rbegin();
    return std::max(length, start + std::ssize(sector.bytes));
  }

  std::vector<Offset> UnsyncedSectors() const {
    std::vector<Offset> starts;
    for (const auto& [start, sector] : cache_) {
      if (sector.unsynced) starts.push_back(start);
    }
    return starts;
  }

  int Store(std::span<const Offset> starts) {
    for (const Offset start : starts) {
      const std::string& bytes = cache_.at(start).bytes;
      const int code = io().xWrite(real(), bytes.data(), static_cast<int>(bytes.size()), start);
      if (code != SQLITE_OK) return code;
      cache_.erase(start);
    }
    return SQLITE_OK;
  }

  const FaultyDisk::Hooks& hooks_;
  const std::string name_;
  std::vector<std::byte> real_;
  std::mt19937 random_;
  std::map<Offset, Sector> cache_;  // By each sector's first byte.
};

// What SQLite allocates for an open file.
struct Handle {
  sqlite3_file base;
  CachedFile* file;  // Owned.
};

CachedFile* FileOf(sqlite3_file* handle) { return reinterpret_cast<Handle*>(handle)->file; }

template <auto kMethod, typename... Arguments>
int Cached(sqlite3_file* handle, Arguments... arguments) {
  return (FileOf(handle)->*kMethod)(arguments...);
}

template <auto kMethod, typename Result, typename... Arguments>
Result Real(sqlite3_file* handle, Arguments... arguments) {
  sqlite3_file* const real = FileOf(handle)->real();
  return (real->pMethods->*kMethod)(real, arguments...);
}

int Close(sqlite3_file* handle) { return std::unique_ptr<CachedFile>(FileOf(handle))->Close(); }

// Version 2 has no way to map a file, which would go round the cache.
const sqlite3_io_methods kMethods = {
    .iVersion = 2,
    .xClose = Close,
    .xRead = Cached<&CachedFile::Read>,
    .xWrite = Cached<&CachedFile::Write>,
    .xTruncate = Cached<&CachedFile::Truncate>,
    .xSync = Cached<&CachedFile::Sync>,
    .xFileSize = Cached<&CachedFile::Size>,
    .xLock = Real<&sqlite3_io_methods::xLock>,
    .xUnlock = Real<&sqlite3_io_methods::xUnlock>,
    .xCheckReservedLock = Real<&sqlite3_io_methods::xCheckReservedLock>,
    .xFileControl = Real<&sqlite3_io_methods::xFileControl>,
    .xSectorSize = Real<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = Real<&sqlite3_io_methods::xDeviceCharacteristics>,
    .xShmMap = Cached<&CachedFile::MapIndex>,
    .xShmLock = Real<&sqlite3_io_methods::xShmLock>,
    .xShmBarrier = Real<&sqlite3_io_methods::xShmBarrier>,
    .xShmUnmap = Real<&sqlite3_io_methods::xShmUnmap>,
};

}  // namespace

FaultyDisk::FaultyDisk(Hooks hooks, uint32_t seed)
    : hooks_(std::move(hooks)), seed_(seed), real_(sqlite3_vfs_find(nullptr)), vfs_(*real_) {
  vfs_.zName = "faulty";
  vfs_.szOsFile = sizeof(Handle);
  vfs_.pAppData = this;
  vfs_.xOpen = Open;
  sqlite3_vfs_register(&vfs_, /*makeDflt=*/1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_, /*makeDflt=*/1);
}

int FaultyDisk::Open(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags,
                     int* granted) {
  const auto& disk = *static_cast<FaultyDisk*>(vfs->pAppData);
  auto cached = std::make_unique<CachedFile>(disk.hooks_, name, disk.real_->szOsFile, disk.seed_);
  file->pMethods = nullptr;
  const int code = disk.real_->xOpen(disk.real_, name, cached->real(), flags, granted);
  if (code == SQLITE_OK) *reinterpret_cast<Handle*>(file) = {{&kMethods}, cached.release()};
  return code;
}

}  // namespace devbroker::faults
