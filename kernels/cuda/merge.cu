// Merges each job's tiles into one partial result: a block for each job, a thread for each tile.
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {
namespace {

constexpr int kMergeThreads = kMaxSliceTiles;
constexpr int kWarps = kMergeThreads / kWarp;

// WarpReduce joins neighbours, then pairs of them, and so on: the tree that PartialTree goes on
// with. BlockReduce would fold its warps one after another, so two WarpReduce steps stand in for
// it.
using Reduce = cub::WarpReduce<Partial>;
using Scan = cub::BlockScan<int, kMergeThreads>;

struct MergeStorage {
  Partial warp_partials[kWarps];
  Reduce::TempStorage reduce[kWarps];
  Scan::TempStorage scan;
};

struct MergePartials {
  __device__ Partial operator()(const Partial& a, const Partial& b) const { return Merge(a, b); }
};

// Only the winners' stored values are wanted, so until those are known an extremum has its tile's
// number in their place.
__device__ __forceinline__ Partial WithoutValues(const Partial* all, int tile) {
  Partial partial{all[tile].sums, all[tile].counts};
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const Extremum& extremum = all[tile].extrema[kind];
    partial.extrema[kind] = {extremum.value,
                             {extremum.element.index, {static_cast<uint64_t>(tile)}}};
  }
  return partial;
}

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
    if (warp == 0) WarpCopy(scratch.results[blockIdx.x], scratch.tile_partials[first_tile]);
    return;
  }

  Partial partial;
  if (tile < tiles) partial = WithoutValues(scratch.tile_partials, first_tile + tile);
  int before = 0;
  Scan(shared.scan).ExclusiveSum(static_cast<int>(partial.counts[kMismatches]), before);
  if (tile < tiles) scratch.tile_mismatches[first_tile + tile].before = before;

  if (warp * kWarp < tiles) partial = Reduce(shared.reduce[warp]).Reduce(partial, MergePartials{});
  if (tiles > kWarp) {
    if (tile % kWarp == 0) shared.warp_partials[warp] = partial;
    __syncthreads();
    if (warp > 0) return;
    partial = {};
    if (tile < kWarps) partial = shared.warp_partials[tile];
    partial = Reduce(shared.reduce[0]).Reduce(partial, MergePartials{});
  }
  if (tile > 0) return;
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    Element& element = partial.extrema[kind].element;
    element.bits = scratch.tile_partials[element.bits[0]].extrema[kind].element.bits;
  }
  scratch.results[blockIdx.x] = partial;
}

}  // namespace

cudaError_t LaunchMerge(const Scratch& scratch, int jobs, cudaStream_t stream) {
  MergeTiles<<<jobs, kMergeThreads, 0, stream>>>(scratch);
  return cudaGetLastError();
}

}  // namespace tensorcmp::cuda
