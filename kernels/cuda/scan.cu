// The main kernel: a warp for each tile.
#include "kernels/cuda/tile_scanner.cuh"

namespace tensorcmp::cuda {
namespace {

template <class Format>
constexpr int WarpsPerSm() {
  if (std::is_base_of_v<SharedFormat<true>, Format>) return 1;  // It would spill under any limit.
  return Format::kMayBeF64 ? kWideWarpsPerSm : kWarpsPerSm;
}

template <class Format>
__global__ void __launch_bounds__(kWarp, WarpsPerSm<Format>())
    ScanTiles(Scratch scratch, int first_tile, int step_runs) {
  extern __shared__ uint4 stages[];
  __shared__ cub::Uninitialized<TileStorage<Format>> storage;
  TileStorage<Format>& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  WarpCopy(shared.job, JobOf(scratch, tile), kScannedJobBytes<Format::kHasBound>);

  const RunMask runs = TileScanner<Format>(shared).Scan(
      scratch, tile, reinterpret_cast<Stage<Format>*>(stages), step_runs);
  WarpCopy(scratch.tile_partials[tile], shared.partial);
  if (Lane() == 0) scratch.tile_mismatches[tile] = {runs, 0};
}

template <class Format>
ScanKernel KernelOf() {
  return {ScanTiles<Format>, sizeof(Stage<Format>)};
}

template <bool kHasBound>
struct TunedKernel {
  template <class Actual, class Expected>
  ScanKernel operator()(Actual /*actual*/, Expected /*expected*/) const {
    if constexpr (kHasBound && (Expected::kType != DType::kF64 || Actual::kBits == 64)) {
      return KernelOf<SharedFormat<true>>();
    } else {
      return KernelOf<TunedFormat<Actual, Expected, kHasBound>>();
    }
  }
};

ScanKernel MaskedKernelFor(const Plan& plan) {
  if (plan.test == ElementTest::kDotProduct) return KernelOf<MaskedFormat<SharedFormat<true>>>();
  const ScanKernel shared = KernelOf<MaskedFormat<SharedFormat<false>>>();
  const auto tuned = [&]<class Actual, class Expected>(Actual, Expected) {
    if constexpr (IsTunedWithMask(Actual::kType, Expected::kType)) {
      return KernelOf<MaskedFormat<TunedFormat<Actual, Expected, false>>>();
    } else {
      return shared;
    }
  };
  return ChooseLoop<ScanKernel>(plan.types, tuned, shared);
}

}  // namespace

ScanKernel ScanKernelFor(const Plan& plan) {
  if (plan.is_general) return GeneralScanKernel();
  if (plan.is_masked) return MaskedKernelFor(plan);
  if (plan.test != ElementTest::kDotProduct) {
    return ChooseLoop<ScanKernel>(plan.types, TunedKernel<false>{},
                                  KernelOf<SharedFormat<false>>());
  }
  const ScanKernel shared = KernelOf<SharedFormat<true>>();
  if (plan.types.of[kBound] != DType::kF64) return shared;
  return ChooseLoop<ScanKernel>(plan.types, TunedKernel<true>{}, shared);
}

cudaError_t LaunchScan(const Tuning& tuning, ScanKernel kernel, const Scratch& scratch,
                       int first_tile, int tiles, cudaStream_t stream) {
  const int step_runs = kernel.StepRuns(tuning), stage_bytes = 2 * step_runs * kernel.run_bytes;
  kernel.function<<<tiles, kWarp, stage_bytes, stream>>>(scratch, first_tile, step_runs);
  return cudaGetLastError();
}

cudaError_t LoadScanKernels() {
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes) {
      for (int kind = 0; kind < 4; ++kind) {
        Plan plan = PlanFor({{actual.type, expected.type, DType::kF64}});
        if (kind % 2 != 0) plan.test = ElementTest::kDotProduct;
        plan.is_masked = kind >= 2;
        // The kernels read each byte of global memory once, so they need no L1 cache.
        const cudaError_t error = cudaFuncSetAttribute(
            ScanKernelFor(plan).function, cudaFuncAttributePreferredSharedMemoryCarveout,
            cudaSharedmemCarveoutMaxShared);
        if (error != cudaSuccess) return error;
      }
    }
  }
  cudaFuncAttributes unused{};
  return cudaFuncGetAttributes(&unused, GeneralScanKernel().function);
}

}  // namespace tensorcmp::cuda
