// The main kernel: a warp for each tile of each job.
#include "kernels/cuda/tile_scanner.cuh"

namespace tensorcmp::cuda {
namespace {

template <class Format>
__global__ void __launch_bounds__(kWarp, Format::kMayBeF64 ? 1 : kWarpsPerSm)
    ScanTiles(Scratch scratch, int first_job) {
  __shared__ cub::Uninitialized<TileStorage<Format>> storage;
  TileStorage<Format>& shared = storage.Alias();
  WarpCopy(shared.job, scratch.jobs[first_job + blockIdx.y]);
  const int tile = static_cast<int>(blockIdx.x);
  if (tile * kTileElements >= shared.job.count) return;

  const RunMask runs =
      TileScanner<Format>(shared).Scan(tile * kTileElements, scratch.jobs[shared.job.sample_job]);
  WarpCopy(scratch.tile_partials[shared.job.first_tile + tile], shared.partial);
  if (Lane() == 0) scratch.tile_mismatches[shared.job.first_tile + tile] = {runs, 0};
}

template <bool kHasBound>
struct TunedKernel {
  template <class Actual, class Expected>
  ScanKernel operator()(Actual /*actual*/, Expected /*expected*/) const {
    if constexpr (kHasBound && (Expected::kType != DType::kF64 || Actual::kBits == 64)) {
      return ScanTiles<SharedFormat<true>>;
    } else {
      return ScanTiles<TunedFormat<Actual, Expected, kHasBound>>;
    }
  }
};

}  // namespace

ScanKernel ScanKernelFor(const Plan& plan) {
  if (plan.test != ElementTest::kDotProduct) {
    return ChooseLoop<ScanKernel>(plan.types, TunedKernel<false>{}, ScanTiles<SharedFormat<false>>);
  }
  const ScanKernel shared = ScanTiles<SharedFormat<true>>;
  if (plan.types.of[kBound] != DType::kF64) return shared;
  return ChooseLoop<ScanKernel>(plan.types, TunedKernel<true>{}, shared);
}

cudaError_t LaunchScan(ScanKernel kernel, const Scratch& scratch, int first_job, int jobs,
                       int max_tiles, cudaStream_t stream) {
  kernel<<<dim3(max_tiles, jobs), kWarp, 0, stream>>>(scratch, first_job);
  return cudaGetLastError();
}

cudaError_t LoadScanKernels() {
  for (const TypeInfo& actual : kTypes) {
    for (const TypeInfo& expected : kTypes) {
      for (const ElementTest test : {ElementTest::kTolerance, ElementTest::kDotProduct}) {
        Plan plan = PlanFor({{actual.type, expected.type, DType::kF64}});
        plan.test = test;
        // The kernels read global memory only through shared memory, so they need no L1 cache.
        const cudaError_t error = cudaFuncSetAttribute(
            ScanKernelFor(plan), cudaFuncAttributePreferredSharedMemoryCarveout,
            cudaSharedmemCarveoutMaxShared);
        if (error != cudaSuccess) return error;
      }
    }
  }
  return cudaSuccess;
}

}  // namespace tensorcmp::cuda
