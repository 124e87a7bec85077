// Merges each job's tiles into one partial result: a block for each job, a thread for each tile.
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"
#include "kernels/reduce/rescale.h"

namespace tensorcmp::cuda {
namespace {

constexpr int kMergeThreads = kMaxSliceTiles;
constexpr int kWarps = kMergeThreads / kWarp;

// Only the winners' stored values are wanted, so until those are known an extremum has its tile's
// number in their place.
struct Contender {
  double value = -1;
  int64_t index = 0;
  int tile = 0;
};
using Contenders = std::array<Contender, kExtremumCount>;

// The sums and the extrema are merged in turn, since together they would not fit in the registers.
struct MergeParts {
  __device__ PartialSums operator()(const PartialSums& a, const PartialSums& b) const {
    return MergeSums(a, b);
  }
  __device__ Contenders operator()(Contenders a, const Contenders& b) const {
#pragma unroll
    for (int i = 0; i < kExtremumCount; ++i) {
      if (Beats(b[i].value, b[i].index, a[i].value, a[i].index)) a[i] = b[i];
    }
    return a;
  }
};

// WarpReduce joins neighbours, then pairs of them, and so on: the tree that MergeTree goes on
// with. BlockReduce would fold its warps one after another, so two WarpReduce steps stand in for
// it.
template <class Part>
struct TileReduce {
  using Reduce = cub::WarpReduce<Part>;

  // Every thread calls it, and thread 0 gets the result.
  __device__ __forceinline__ Part Merged(Part part, int tiles) {
    const int tile = static_cast<int>(threadIdx.x), warp = tile / kWarp;
    if (warp * kWarp < tiles) part = Reduce(reduce[warp]).Reduce(part, MergeParts{});
    if (tiles <= kWarp) return part;
    if (tile % kWarp == 0) warp_parts[warp] = part;
    __syncthreads();
    if (warp > 0) return part;
    part = {};
    if (tile < kWarps) part = warp_parts[tile];
    return Reduce(reduce[0]).Reduce(part, MergeParts{});
  }

  Part warp_parts[kWarps];
  Reduce::TempStorage reduce[kWarps];
};

using Scan = cub::BlockScan<int, kMergeThreads>;

struct MergeStorage {
  TileReduce<PartialSums> sums;
  TileReduce<Contenders> extrema;
  Scan::TempStorage scan;
};

__global__ void __launch_bounds__(kMergeThreads) MergeTiles(Scratch scratch) {
  __shared__ cub::Uninitialized<MergeStorage> storage;
  __shared__ int count, first_tile;
  MergeStorage& shared = storage.Alias();
  const int tile = static_cast<int>(threadIdx.x), warp = tile / kWarp;
  if (tile == 0) {
    count = scratch.jobs[blockIdx.x].count;
    first_tile = scratch.jobs[blockIdx.x].first_tile;
  }
  __syncthreads();
  const int tiles = (count + kTileElements - 1) / kTileElements;
  if (tiles == 1) {
    if (warp == 0) WarpCopy(scratch.job_partials[blockIdx.x], scratch.tile_partials[first_tile]);
    return;
  }

  const Partial* all = scratch.tile_partials + first_tile;
  Partial& result = scratch.job_partials[blockIdx.x];
  PartialSums sums;
  if (tile < tiles) sums = static_cast<const PartialSums&>(all[tile]);
  if (tile < tiles) sums.needs_new_sums = NeedsNewSums(sums);
  int before = 0;
  Scan(shared.scan).ExclusiveSum(static_cast<int>(sums.counts[kMismatches]), before);
  if (tile < tiles) scratch.tile_mismatches[first_tile + tile].before = before;
  sums = shared.sums.Merged(sums, tiles);
  if (tile == 0) static_cast<PartialSums&>(result) = sums;

  Contenders best{};
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    if (tile >= tiles) continue;
    const Extremum& own = all[tile].extrema[kind];
    best[kind] = {own.value, own.element.index, tile};
  }
  best = shared.extrema.Merged(best, tiles);
  if (tile > 0) return;
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    result.extrema[kind] = all[best[kind].tile].extrema[kind];
  }
}

}  // namespace

cudaError_t LaunchMerge(const Scratch& scratch, int jobs, cudaStream_t stream) {
  MergeTiles<<<jobs, kMergeThreads, 0, stream>>>(scratch);
  return cudaGetLastError();
}

const void* MergeKernel() { return reinterpret_cast<const void*>(MergeTiles); }

}  // namespace tensorcmp::cuda
