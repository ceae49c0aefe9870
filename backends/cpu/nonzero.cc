#include "backends/cpu/nonzero.h"

#include <algorithm>

namespace devbroker::cpu {
namespace {

static_assert(hal::kMarkAlignment % kTileElements == 0);

// Streaming halves the traffic to memory, but each thread has fewer writes in flight. So it pays
// only for enough threads to use up the bandwidth, and a result that would not stay in a cache.
Stores StoresFor(size_t threads, uint64_t bytes) {
  return threads >= 8 && bytes >= 16 << 20 ? Stores::kStreaming : Stores::kCached;
}

uint64_t TilesFor(uint64_t elements) { return (elements + kTileElements - 1) / kTileElements; }

// The second phase for one window of hits. Its work is measured in bytes read and written, so that
// tasks are even however the hits cluster.
class WindowWriter {
 public:
  WindowWriter(TileMarks marks, const hal::Shape& shape, uint64_t origin, hal::Range hits,
               Stores stores, int64_t* output)
      : marks_(marks),
        shape_(shape),
        origin_(origin),
        first_hit_(hits.first),
        end_hit_(hits.first + hits.count),
        output_(output),
        row_bytes_(shape.size() * sizeof(int64_t)),
        stores_(stores),
        first_tile_(std::ranges::upper_bound(marks.hits, first_hit_) - marks.hits.begin() - 1),
        end_tile_(std::ranges::lower_bound(marks.hits, end_hit_) - marks.hits.begin()) {}

  uint64_t work() const { return WorkBefore(end_tile_); }

  // Writes the tiles whose work starts in [begin, end).
  void Write(uint64_t begin, uint64_t end) const {
    TileCoordinates coordinates(shape_);
    TileOffsets offsets;
    for (uint64_t tile = FirstTileFrom(begin); WorkBefore(tile) < end; ++tile) {
      const uint64_t first = HitsBefore(tile);
      const uint64_t count = HitsBefore(tile + 1) - first;
      if (count == 0) continue;
      ListHits(marks_.bits[tile], marks_.hits[tile + 1] - marks_.hits[tile], offsets);
      coordinates.MoveTo(origin_ + tile * kTileElements);
      WriteRows(coordinates, std::span(offsets).subspan(first - marks_.hits[tile], count), stores_,
                output_ + (first - first_hit_) * shape_.size());
    }
    if (stores_ == Stores::kStreaming) FlushStores();
  }

 private:
  uint64_t HitsBefore(uint64_t tile) const {
    return std::clamp(marks_.hits[tile], first_hit_, end_hit_);
  }

  uint64_t WorkBefore(uint64_t tile) const {
    return (tile - first_tile_) * sizeof(TileBits) + (HitsBefore(tile) - first_hit_) * row_bytes_;
  }

  uint64_t FirstTileFrom(uint64_t work) const {
    const uint64_t* const counts = marks_.hits.data();
    const auto is_earlier = [&](const uint64_t& count) {
      return WorkBefore(&count - counts) < work;
    };
    return std::partition_point(counts + first_tile_, counts + end_tile_, is_earlier) - counts;
  }

  const TileMarks marks_;
  const hal::Shape& shape_;
  const uint64_t origin_;
  const uint64_t first_hit_;
  const uint64_t end_hit_;
  int64_t* const output_;
  const uint64_t row_bytes_;
  const Stores stores_;
  const uint64_t first_tile_;
  const uint64_t end_tile_;
};

}  // namespace

uint64_t TileMarks::BytesFor(uint64_t elements) {
  return TilesFor(elements) * (sizeof(TileBits) + sizeof(uint64_t)) + sizeof(uint64_t);
}

TileMarks::TileMarks(std::byte* memory, uint64_t elements)
    : bits(reinterpret_cast<TileBits*>(memory), TilesFor(elements)),
      hits(reinterpret_cast<uint64_t*>(memory + bits.size_bytes()), bits.size() + 1) {}

absl::Status MarkNonzero(ThreadTeam& team, const std::byte* input, hal::ElementTest test,
                         hal::Range piece, TileMarks marks) {
  static_assert(ThreadTeam::kTaskBytes % (kTileElements * 16) == 0, "a task is whole tiles");
  return team.Share(piece.count * test.width, [&](uint64_t begin_byte, uint64_t end_byte) {
    const uint64_t end = end_byte / test.width;
    for (uint64_t first = begin_byte / test.width; first < end; first += kTileElements) {
      const uint64_t tile = (piece.first + first) / kTileElements;
      marks.hits[tile] = MarkTile(input + first * test.width, std::min(kTileElements, end - first),
                                  test, marks.bits[tile]);
    }
  });
}

uint64_t CountMarks(TileMarks marks) {
  uint64_t total = 0;
  for (uint64_t& count : marks.hits.first(marks.bits.size())) {
    const uint64_t before = total;
    total += count;
    count = before;
  }
  marks.hits.back() = total;
  return total;
}

absl::Status WriteCoordinates(ThreadTeam& team, TileMarks marks, const hal::Shape& shape,
                              uint64_t origin, hal::Range hits, int64_t* output) {
  const Stores stores = StoresFor(team.size(), hits.count * shape.size() * sizeof(int64_t));
  const WindowWriter writer(marks, shape, origin, hits, stores, output);
  return team.Share(writer.work(), [&](uint64_t begin, uint64_t end) { writer.Write(begin, end); });
}

}  // namespace devbroker::cpu
