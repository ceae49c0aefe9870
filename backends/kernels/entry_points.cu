// The entry points of all the kernels, under the names in launch.h.

#include <cstdint>

#include "backends/kernels/add_scalar.h"
#include "backends/kernels/mark_tile.h"
#include "backends/kernels/nonzero_arguments.h"
#include "backends/kernels/scan_counts.h"
#include "backends/kernels/write_tile.h"

#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)

namespace devbroker::kernels {

KERNEL(kTileThreads) void Mark1(const MarkArguments arguments) { MarkTile<1>(arguments); }
KERNEL(kTileThreads) void Mark2(const MarkArguments arguments) { MarkTile<2>(arguments); }
KERNEL(kTileThreads) void Mark4(const MarkArguments arguments) { MarkTile<4>(arguments); }
KERNEL(kTileThreads) void Mark8(const MarkArguments arguments) { MarkTile<8>(arguments); }
KERNEL(kTileThreads) void Mark16(const MarkArguments arguments) { MarkTile<16>(arguments); }
KERNEL(kScanThreads) void Scan(const ScanArguments arguments) { ScanCounts(arguments); }
KERNEL(kTileThreads) void Write32(const WriteArguments arguments) {
  WriteTile<uint32_t>(arguments);
}
KERNEL(kTileThreads) void Write64(const WriteArguments arguments) {
  WriteTile<uint64_t>(arguments);
}
KERNEL(kAddThreads) void AddScalar(const AddScalarArguments arguments) { AddToElements(arguments); }

}  // namespace devbroker::kernels
