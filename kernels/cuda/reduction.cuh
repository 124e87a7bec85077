// The kernels of the reductions share these steps.
#pragma once

#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {

// Copies the job of the block's tile, and returns that tile's number within the job.
__device__ __forceinline__ int FindTile(const Scratch& scratch, int first_tile, Job& job) {
  WarpCopy(job, JobOf(scratch, first_tile + static_cast<int>(blockIdx.x)));
  return first_tile + static_cast<int>(blockIdx.x) - job.first_tile;
}

// Lane 0 gets the result.
template <class State>
__device__ __forceinline__ State WarpMerge(const State& state) {
  __shared__ typename cub::WarpReduce<State>::TempStorage storage;
  return cub::WarpReduce<State>(storage).Reduce(
      state, [](const State& a, const State& b) { return Merge(a, b); });
}

template <class State>
__device__ __forceinline__ TileResult<State>& ResultOf(const Job& job, int tile) {
  return reinterpret_cast<TileResult<State>*>(job.tile_results)[tile];
}

}  // namespace tensorcmp::cuda
