// The generic loop on a GPU has a warp for each tile, and a lane for each of its runs.
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {
namespace {

static_assert(kTileRuns == kWarp);

template <class State>
__global__ void __launch_bounds__(kWarp) ReduceTiles(Scratch scratch, int first_tile) {
  using Reduce = cub::WarpReduce<State>;
  __shared__ cub::Uninitialized<Job> job_storage;
  __shared__ cub::Uninitialized<typename State::Params> params_storage;
  __shared__ typename Reduce::TempStorage reduce;
  Job& job = job_storage.Alias();
  WarpCopy(job, JobOf(scratch, first_tile + static_cast<int>(blockIdx.x)));
  const int tile = first_tile + static_cast<int>(blockIdx.x) - job.first_tile;
  auto& result = reinterpret_cast<TileResult<State>*>(job.tile_results)[tile];
  auto& params = params_storage.Alias();
  if (Lane() == 0) params = job.params.As<typename State::Params>();
  __syncwarp();
  // Real elements have faster kernels, and leaving their code out keeps the sums in registers.
  if constexpr (std::is_same_v<State, AutoSums>) {
    __builtin_assume(job.plan.is_general && job.plan.general.is_complex);
  }
  const State run = ReduceRun(job.plan, params, job.data, job.first, job.count,
                              tile * kTileElements + Lane() * kRunElements, result);
  const State total =
      Reduce(reduce).Reduce(run, [](const State& a, const State& b) { return Merge(a, b); });
  if (Lane() == 0) result.state = total;
}

template <class State>
ScanKernel ReductionKernelOf(std::type_identity<State> /*reduction*/, const Plan& plan) {
  if (std::is_same_v<State, AutoSums> && !plan.general.is_complex) return AutoKernel();
  if (std::is_same_v<State, ExpectedSums> && !plan.general.is_complex) return ExpectedSumsKernel();
  return {ReduceTiles<State>};
}

ScanKernel ReductionKernelOf(std::type_identity<TileRows> /*reduction*/, const Plan& /*plan*/) {
  return LogitsKernel();
}

}  // namespace

ScanKernel ReductionKernel(int reduction, const Plan& plan) {
  return VisitReduction(reduction, [&](auto state) { return ReductionKernelOf(state, plan); });
}

}  // namespace tensorcmp::cuda
