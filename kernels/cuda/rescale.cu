// Sums again the tiles that need it, with a warp for each tile. It is launched only if there are
// some.
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"
#include "kernels/reduce/rescale.h"

namespace tensorcmp::cuda {
namespace {

struct RescaleStorage {
  Job job;
  Ranges ranges;
  bool is_needed;
  cub::WarpReduce<double>::TempStorage reduce;
};

__global__ void __launch_bounds__(kWarp) RescaleTiles(Scratch scratch) {
  __shared__ cub::Uninitialized<RescaleStorage> storage;
  auto& [job, ranges, is_needed, reduce] = storage.Alias();
  const int tile = static_cast<int>(blockIdx.x);
  Partial& partial = scratch.tile_partials[tile];
  if (Lane() == 0) ranges = RangesOf(partial), is_needed = NeedsNewSums(partial);
  __syncwarp();
  if (!is_needed) return;

  WarpCopy(job, JobOf(scratch, tile));
  const int start = (tile - job.first_tile) * kTileElements;
  Sums sums{};
#pragma unroll 1
  for (int i = start + Lane(); i < min(start + kTileElements, job.count); i += kWarp) {
    AddRescaled(job.plan, job.data, i, ranges, sums);
  }
#pragma unroll
  for (int i = 0; i < kSumTerm; ++i) {
    const double sum = cub::WarpReduce<double>(reduce).Sum(sums[i]);
    if (Lane() == 0) partial.sums[i] = sum;
  }
  if (Lane() == 0) partial.ranges = ranges, partial.needs_new_sums = false;
}

}  // namespace

cudaError_t LaunchRescale(const Scratch& scratch, int tiles, cudaStream_t stream) {
  RescaleTiles<<<tiles, kWarp, 0, stream>>>(scratch);
  return cudaGetLastError();
}

const void* RescaleKernel() { return reinterpret_cast<const void*>(RescaleTiles); }

}  // namespace tensorcmp::cuda
