// The GPU's error scan: a warp for each tile, and an element for each lane at a time.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {
namespace {

struct ErrorScanStorage {
  Job job;
  unsigned ulps[kUlpBins + 1];
  uint32_t marks[kMarkCount][kTileElements / kWarp];
  cub::WarpReduce<double>::TempStorage reduce;
};

__global__ void __launch_bounds__(kWarp) ScanTileErrors(const Job* only_job, ErrorScanParams params,
                                                        SliceErrors* out, int words_per_mark) {
  __shared__ cub::Uninitialized<ErrorScanStorage> storage;
  auto& [job, ulps, marks, reduce] = storage.Alias();
  for (int bin = Lane(); bin <= kUlpBins; bin += kWarp) ulps[bin] = 0;
  WarpCopy(job, *only_job);
  const int start = static_cast<int>(blockIdx.x) * kTileElements;
  // Marks are read in words of 64.
  const int steps = (min(kTileElements, job.count - start) + 63) / 64 * 2;
  double atol = 0, rtol = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const int position = start + step * kWarp + Lane();
    ElementError one;
    if (position < job.count) {
      one = ScanElementError(job.plan, params, job.data, position);
    }
    atol = Larger(atol, one.atol), rtol = Larger(rtol, one.rtol);
    atomicAdd(&ulps[one.bin], 1);
#pragma unroll
    for (int mark = 0; mark < kMarkCount; ++mark) {
      const uint32_t bits = __ballot_sync(kAllLanes, one.marks[mark]);
      if (Lane() == 0) marks[mark][step] = bits;
    }
  }
  __syncwarp();
  for (int mark = 0; mark < kMarkCount; ++mark) {
    auto* to = reinterpret_cast<uint32_t*>(&out->marks[mark * words_per_mark]) + start / kWarp;
    for (int step = Lane(); step < steps; step += kWarp) to[step] = marks[mark][step];
  }
  for (int bin = Lane(); bin < kUlpBins; bin += kWarp) {
    if (ulps[bin] > 0) atomicAdd(&out->ulps[bin], ulps[bin]);
  }
  // Doubles that are not negative are in the order of their bits.
  const auto raise = [&, &temp = reduce](SeedKey& largest, double value) {
    value = cub::WarpReduce<double>(temp).Reduce(value, ::cuda::maximum<>{});
    if (Lane() == 0) atomicMax(&largest, BitCast<SeedKey>(value));
  };
  raise(out->atol, atol);
  raise(out->rtol, rtol);
}

}  // namespace

cudaError_t LaunchErrorScan(const Scratch& scratch, const ErrorScanParams& params, int tiles,
                            SliceErrors* out, cudaStream_t stream) {
  const cudaError_t error = cudaMemsetAsync(out, 0, offsetof(SliceErrors, marks), stream);
  if (error != cudaSuccess) return error;
  ScanTileErrors<<<tiles, kWarp, 0, stream>>>(scratch.jobs, params, out, tiles * kTileMarkWords);
  return cudaGetLastError();
}

cudaError_t LoadErrorScanKernel() {
  cudaFuncAttributes unused{};
  return cudaFuncGetAttributes(&unused, ScanTileErrors);
}

}  // namespace tensorcmp::cuda
