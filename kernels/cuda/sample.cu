// The pre-pass. A warp sees too few elements to find good thresholds by itself, so a sample of the
// whole launch seeds them. Seeds only save work: they never change a result.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {
namespace {

constexpr int kSampleElements = kRunsPerSample * kRunElements;

struct SampleStorage {
  Stage<SharedFormat<true>> stage;
  Job job;
  cub::WarpReduce<double>::TempStorage reduce;
};

__global__ void __launch_bounds__(kWarp) SampleRuns(Scratch scratch) {
  __shared__ cub::Uninitialized<SampleStorage> storage;
  auto& [stage, job, reduce] = storage.Alias();
  WarpCopy(job, scratch.jobs[blockIdx.y]);
  const int start = static_cast<int>(blockIdx.x) * kSampleElements;
  if (start + kSampleElements > job.count) return;

  // Periodic data would defeat a fixed position.
  const uint64_t hash =
      static_cast<uint64_t>((job.first + start) / kSampleElements + 1) * 0x9E37'79B9'7F4A'7C15;
  const int run = static_cast<int>((hash >> 40) % kRunsPerSample);
  const OperandTypes types = job.plan.types;
  stage.Fetch(job, types, start + run * kRunElements);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();

  Thresholds largest{};
#pragma unroll 1
  for (int i = 0; i < kItems; ++i) {
    const Values v = stage.ValuesOf(types, i);
    if (!IsFinite(v)) continue;
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const Fraction fraction = types.count > kBound ? ExtremumFraction<true>(kind, job.plan, v)
                                                     : ExtremumFraction<false>(kind, job.plan, v);
      largest[kind] = Larger(largest[kind], Quotient(fraction));
    }
  }
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const double value = cub::WarpReduce<double>(reduce).Reduce(largest[kind], ::cuda::maximum<>{});
    // Doubles that are not negative are ordered as their bits are.
    if (Lane() == 0 && value > job.earlier[kind]) {
      atomicMax(&scratch.jobs[job.sample_job].sampled[kind], BitCast<uint64_t>(value));
    }
  }
}

}  // namespace

cudaError_t LaunchSample(const Scratch& scratch, int jobs, int max_tiles, cudaStream_t stream) {
  const int samples = max_tiles * kTileElements / kSampleElements;
  if (samples > 0) SampleRuns<<<dim3(samples, jobs), kWarp, 0, stream>>>(scratch);
  return cudaGetLastError();
}

}  // namespace tensorcmp::cuda
