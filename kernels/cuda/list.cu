// Lists mismatches in index order, reading again only the runs that hold the ones asked for.
#include <cub/util_type.cuh>

#include "kernels/cuda/stage.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {
namespace {

struct ListStorage {
  Stage<SharedFormat<true>> stage;
  Job job;
  ListJob list;
};

__global__ void __launch_bounds__(kWarp) ListMismatches(Scratch scratch) {
  __shared__ cub::Uninitialized<ListStorage> storage;
  auto& [stage, job, list] = storage.Alias();
  WarpCopy(list, scratch.list_jobs[blockIdx.y]);
  const int tile = static_cast<int>(blockIdx.x);
  if (tile >= list.tiles) return;
  TileMismatches found{};
  if (Lane() == 0) found = scratch.tile_mismatches[list.first_tile + tile];
  RunMask runs = __shfl_sync(kAllLanes, found.runs, 0);
  int seen = __shfl_sync(kAllLanes, found.before, 0) - list.skip;
  if (runs == 0 || seen >= list.take || seen + kTileElements <= 0) return;

  WarpCopy(job, scratch.jobs[list.job]);
  const OperandTypes types = job.plan.types;
  const int tile_start = (list.first_tile + tile - job.first_tile) * kTileElements;
  for (; runs != 0 && seen < list.take; runs &= runs - 1) {
    const int start = tile_start + (__ffs(static_cast<int>(runs)) - 1) * kRunElements;
    if (start >= job.count) break;
    if (!job.plan.is_general) FetchRun(stage, job, start);
#pragma unroll 1
    for (int position = Lane(); position < kRunElements; position += kWarp) {
      Element element;
      bool mismatch = false;
      Values v;
      if (!job.plan.is_general) {
        element = stage.ElementAt(types, job.first + start, position);
        v = Decode(types, element);
        mismatch = Judge(job.plan, v).mismatch;
      } else if (start + position < job.count) {
        element = LoadGeneral(job.plan, job.data, job.first, start + position);
        const GeneralValues g = DecodeGeneral(job.plan, element);
        v = g.whole;
        mismatch = JudgeGeneral(job.plan, g).mismatch;
      }
      mismatch = mismatch && !IsMasked(job.plan, job.data, start + position, v);
      const unsigned lanes = __ballot_sync(kAllLanes, mismatch);
      const int rank = seen + __popc(lanes & ((1U << Lane()) - 1));
      if (mismatch && rank >= 0 && rank < list.take)
        scratch.listed[list.first_listed + rank] = element;
      seen += __popc(lanes);
    }
    __syncwarp();
  }
}

}  // namespace

cudaError_t LaunchList(const Scratch& scratch, int list_jobs, int max_tiles, cudaStream_t stream) {
  ListMismatches<<<dim3(max_tiles, list_jobs), kWarp, 0, stream>>>(scratch);
  return cudaGetLastError();
}

const void* ListKernel() { return reinterpret_cast<const void*>(ListMismatches); }

}  // namespace tensorcmp::cuda
