// Lists mismatches in index order, reading again only the runs that hold the ones asked for. A
// block takes a tile, and has a thread for each element of a run.
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/stage.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {
namespace {

// They travel as a kernel's argument, which is sooner than a copy.
using ListJobs = std::array<ListJob, 64>;
using RankScan = cub::BlockScan<int, kWarp, cub::BLOCK_SCAN_WARP_SCANS, kRunWarps>;

struct ListStorage {
  Job job;
  RankScan::TempStorage scan;
};

__global__ void __launch_bounds__(kRunElements)
    ListMismatches(Scratch scratch, const __grid_constant__ ListJobs lists) {
  __shared__ cub::Uninitialized<ListStorage> storage;
  auto& [job, scan] = storage.Alias();
  const ListJob list = lists[blockIdx.y];
  if (static_cast<int>(blockIdx.x) >= list.tiles) return;
  const int tile = list.first_tile + static_cast<int>(blockIdx.x);
  TileMismatches found{};
  if (Lane() == 0) found = scratch.tile_mismatches[tile];
  found = {__shfl_sync(kAllLanes, found.runs, 0), __shfl_sync(kAllLanes, found.before, 0)};
  int seen = found.before - list.skip;
  if (found.runs == 0 || seen >= list.take || seen + kTileElements <= 0) return;

  if (threadIdx.y == 0) WarpCopy(job, scratch.jobs[list.job]);
  for (RunMask runs = found.runs; runs != 0 && seen < list.take; runs &= runs - 1) {
    __syncthreads();
    const int run = (tile - job.first_tile) * kTileRuns + __ffs(static_cast<int>(runs)) - 1;
    Element element;
    const int position = run * kRunElements + ThreadInRun();
    const bool mismatch =
        position < job.count && IsMismatch(job.plan, job.data, job.first, position, element);
    int rank = 0, all = 0;
    RankScan(scan).ExclusiveSum(mismatch, rank, all);
    rank += seen, seen += all;
    if (mismatch && rank >= 0 && rank < list.take)
      scratch.listed[list.first_listed + rank] = element;
  }
}

}  // namespace

cudaError_t LaunchList(const Scratch& scratch, std::span<const ListJob> jobs, cudaStream_t stream) {
  while (!jobs.empty()) {
    ListJobs lists{};
    unsigned count = 0;
    int max_tiles = 0;
    for (; count < std::min(jobs.size(), lists.size()); ++count)
      lists[count] = jobs[count], max_tiles = std::max(max_tiles, jobs[count].tiles);
    ListMismatches<<<dim3(max_tiles, count), dim3(kWarp, kRunWarps), 0, stream>>>(scratch, lists);
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) return error;
    jobs = jobs.subspan(count);
  }
  return cudaSuccess;
}

const void* ListKernel() { return reinterpret_cast<const void*>(ListMismatches); }

}  // namespace tensorcmp::cuda
