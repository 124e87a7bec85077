// The main kernel gives each tile a warp. It compiles slowly, so several files instantiate it.
#pragma once

#include "kernels/cuda/tile_scanner.cuh"

namespace tensorcmp::cuda {

template <class Format>
constexpr int WarpsPerSm() {
  if (std::is_base_of_v<SharedFormat<true>, Format>) return 1;  // It would spill under any limit.
  // The cards with slow fp64 have shared memory for no more warps than that.
  if (!kHasFastFp64) return kWarpsPerSm / 2;
#if __CUDA_ARCH__ >= 1000
  return kWideWarpsPerSm;
#else
  const bool is_fp8 = Format::kActualBytes == 1 && Format::kMayBeNonFinite;
  return Format::kMayBeF64 || is_fp8 ? kWideWarpsPerSm : kWarpsPerSm;
#endif
}

template <class Format>
__global__ void __launch_bounds__(kWarp, WarpsPerSm<Format>())
    ScanTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<TileStorage<Format>> storage;
  TileStorage<Format>& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  WarpCopy(shared.job, JobOf(scratch, tile), kScannedJobBytes<Format::kHasBound>);

  const RunMask runs = TileScanner<Format>(shared).Scan(scratch, tile);
  PublishTile(scratch, shared.job, tile, shared.partial, runs);
}

template <class Format>
ScanKernel KernelOf() {
  return {ScanTiles<Format>, sizeof(Step<Format>)};
}

ScanKernel SameTypeScanKernel(const OperandTypes& types);
ScanKernel MixedScanKernel(const OperandTypes& types);
ScanKernel MaskedScanKernel(const Plan& plan);
ScanKernel DotProductScanKernel(const OperandTypes& types);

}  // namespace tensorcmp::cuda
