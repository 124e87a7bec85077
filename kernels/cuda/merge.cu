// Merges each group's tiles into one partial result: a block for each group, a thread for each
// tile. Every caller waits for this kernel, and it runs from a cold cache, so it is kept short: it
// leaves tiles that need new sums, and so all ranges, to the host.
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/loop.cuh"
#include "kernels/reduce/rescale.h"

namespace tensorcmp::cuda {
namespace {

constexpr int kWarps = kGroupTiles / kWarp;

using Scan = cub::BlockScan<unsigned, kWarp, cub::BLOCK_SCAN_WARP_SCANS, kWarps>;

// Tiles are in index order, so the first of equal values wins. Only the winner's element is read.
struct Contender {
  double value;
  int tile;
};

// Each array has an entry for each warp.
struct MergeStorage {
  double sums[kSumCount][kWarps];
  unsigned counts[kCountCount][kWarps];
  Contender extrema[kExtremumCount][kWarps], swallowing[kWarps];
  double resolved[kWarps];
  Partial result;
  Scan::TempStorage scan;
};

__device__ __forceinline__ Contender WarpBest(double value) {
  const double largest = WarpLargest(value);
  const int lane = __ffs(static_cast<int>(__ballot_sync(kAllLanes, value == largest))) - 1;
  return {largest, static_cast<int>(threadIdx.y) * kWarp + lane};
}

__device__ __forceinline__ int BestTile(const Contender (&warps)[kWarps]) {
  Contender best = warps[0];
#pragma unroll
  for (const Contender& other : warps) best = other.value > best.value ? other : best;
  return best.tile;
}

// WarpSum joins neighbours, then pairs of them, and so on. This and MergeTree go on with that tree.
template <class T>
__device__ __forceinline__ T TreeSum(const T (&w)[kWarps]) {
  static_assert(kWarps == 8);
  return ((w[0] + w[1]) + (w[2] + w[3])) + ((w[4] + w[5]) + (w[6] + w[7]));
}

__global__ void __launch_bounds__(kGroupTiles) MergeTiles(Scratch scratch) {
  __shared__ cub::Uninitialized<MergeStorage> storage;
  MergeStorage& shared = storage.Alias();
  const Job& job = scratch.jobs[blockIdx.y];
  const int group = static_cast<int>(blockIdx.x), warp = static_cast<int>(threadIdx.y);
  const int first_tile = job.first_tile + group * kGroupTiles, part = job.first_part + group;
  const int tiles = (job.count + kTileElements - 1) / kTileElements - group * kGroupTiles;
  if (tiles <= 0) return;

  const Partial* all = scratch.tile_partials + first_tile;
  const int tile = warp * kWarp + Lane();
  PartialSums own;
  Thresholds largest{-1, -1, -1, -1, -1};
  if (tile < tiles) {
    own = static_cast<const PartialSums&>(all[tile]);
#pragma unroll
    for (int i = 0; i < kExtremumCount; ++i) largest[i] = all[tile].extrema[i].value;
  }
  unsigned before = 0;
  Scan(shared.scan).ExclusiveSum(static_cast<unsigned>(own.counts[kMismatches]), before);
  if (tile < tiles) scratch.tile_mismatches[first_tile + tile].before = static_cast<int>(before);

  const auto keep = [&](auto& warps, auto value) {
    if (Lane() == 0) warps[warp] = value;
  };
#pragma unroll
  for (int i = 0; i < kSumCount; ++i) keep(shared.sums[i], WarpSum(own.sums[i]));
#pragma unroll
  for (int i = 0; i < kCountCount; ++i)
    keep(shared.counts[i], WarpSum(static_cast<unsigned>(own.counts[i])));
#pragma unroll
  for (int i = 0; i < kExtremumCount; ++i) keep(shared.extrema[i], WarpBest(largest[i]));
  keep(shared.swallowing, WarpBest(own.steps.swallowing));
  keep(shared.resolved, WarpLargest(own.steps.resolved));
  const bool needs_new_sums = __syncthreads_or(NeedsNewSums(own));

  // Each of these waits for memory or runs its own code, so each has a warp.
  Partial& result = shared.result;
  if (warp == 0 && Lane() < kSumCount) result.sums[Lane()] = TreeSum(shared.sums[Lane()]);
  if (warp == 1 && Lane() < kCountCount) result.counts[Lane()] = TreeSum(shared.counts[Lane()]);
  if (warp == 2 && Lane() < kExtremumCount)
    result.extrema[Lane()] = all[BestTile(shared.extrema[Lane()])].extrema[Lane()];
  if (warp == 3 && Lane() == 0) {
    StepSizes steps = all[BestTile(shared.swallowing)].steps;
    for (const double resolved : shared.resolved) steps.resolved = Larger(steps.resolved, resolved);
    result.steps = steps, result.ranges = {}, result.needs_new_sums = needs_new_sums;
  }
  __syncthreads();
  if (warp == 0) WarpCopy(scratch.parts[part], result);
}

}  // namespace

cudaError_t LaunchMerge(const Scratch& scratch, int jobs, int max_groups, cudaStream_t stream) {
  MergeTiles<<<dim3(max_groups, jobs), dim3(kWarp, kWarps), 0, stream>>>(scratch);
  return cudaGetLastError();
}

const void* MergeKernel() { return reinterpret_cast<const void*>(MergeTiles); }

}  // namespace tensorcmp::cuda
