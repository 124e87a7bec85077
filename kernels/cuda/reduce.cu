// The generic loop on a GPU has a warp for each tile, and a lane for each of its runs.
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {
namespace {

static_assert(kTileRuns == kWarp);

template <class State>
__global__ void __launch_bounds__(kWarp)
    ReduceTiles(Scratch scratch, int first_tile, int /*step_runs*/) {
  using Reduce = cub::WarpReduce<State>;
  __shared__ cub::Uninitialized<Job> job_storage;
  __shared__ typename Reduce::TempStorage reduce;
  Job& job = job_storage.Alias();
  WarpCopy(job, JobOf(scratch, first_tile + static_cast<int>(blockIdx.x)));
  const int tile = first_tile + static_cast<int>(blockIdx.x) - job.first_tile;
  auto& result = reinterpret_cast<TileResult<State>*>(job.tile_results)[tile];
  const State run =
      ReduceRun(job.plan, job.params.As<typename State::Params>(), job.data, job.first, job.count,
                tile * kTileElements + Lane() * kRunElements, result);
  const State total =
      Reduce(reduce).Reduce(run, [](const State& a, const State& b) { return Merge(a, b); });
  if (Lane() == 0) result.state = total;
}

template <class State>
ScanKernel ReductionKernelOf(std::type_identity<State> /*reduction*/) {
  return {ReduceTiles<State>};
}

ScanKernel ReductionKernelOf(std::type_identity<TileRows> /*reduction*/) { return LogitsKernel(); }

}  // namespace

ScanKernel ReductionKernel(int reduction) {
  return VisitReduction(reduction, [](auto state) { return ReductionKernelOf(state); });
}

}  // namespace tensorcmp::cuda
