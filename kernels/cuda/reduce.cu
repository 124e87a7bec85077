// The generic loop on a GPU has a warp for each tile, and a lane for each of its runs.
#include "kernels/cuda/reduction.cuh"

namespace tensorcmp::cuda {
namespace {

static_assert(kTileRuns == kWarp);

template <class State>
__global__ void __launch_bounds__(kWarp) ReduceTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<Job> job_storage;
  __shared__ cub::Uninitialized<typename State::Params> params_storage;
  Job& job = job_storage.Alias();
  const int tile = FindTile(scratch, first_tile, job);
  auto& result = ResultOf<State>(job, tile);
  auto& params = params_storage.Alias();
  if (Lane() == 0) params = job.params.As<typename State::Params>();
  __syncwarp();
  // Real elements have faster kernels, and leaving their code out keeps the sums in registers.
  if constexpr (std::is_same_v<State, AutoSums>) {
    __builtin_assume(job.plan.is_general && job.plan.general.is_complex);
  }
  const State run = ReduceRun(job.plan, params, job.data, job.first, job.count,
                              tile * kTileElements + Lane() * kRunElements, result);
  const State total = WarpMerge(run);
  if (Lane() == 0) result.state = total;
}

template <class State>
ScanKernel ReductionKernelOf(std::type_identity<State> /*reduction*/, const Plan& plan) {
  if (std::is_same_v<State, AutoSums> && !plan.general.is_complex) return AutoKernel(plan);
  if (std::is_same_v<State, ExpectedSums> && !plan.general.is_complex)
    return ExpectedSumsKernel(plan);
  return {ReduceTiles<State>};
}

ScanKernel ReductionKernelOf(std::type_identity<TileRows> /*reduction*/, const Plan& plan) {
  return LogitsKernel(plan);
}

}  // namespace

ScanKernel ReductionKernel(int reduction, const Plan& plan) {
  return VisitReduction(reduction, [&](auto state) { return ReductionKernelOf(state, plan); });
}

}  // namespace tensorcmp::cuda
