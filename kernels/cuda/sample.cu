// The first tiles of a launch have none before them to learn thresholds from, so this pre-pass
// seeds them from a sample of the whole launch.
#include "kernels/cuda/loop.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {
namespace {

struct SampleStorage {
  Job job;
  double largest[kRunWarps][kExtremumCount];
};

// Returns zeros for an element that offers nothing.
__device__ __forceinline__ Thresholds QuotientsAt(const Job& job, int position) {
  const Plan& plan = job.plan;
  Thresholds quotients{};
  if (position >= job.count) return quotients;
  const GeneralValues g = ValuesAt(plan, job.data, position);
  const Values& v = g.whole;
  if (!IsFinite(v) || IsMasked(plan, job.data, position, v)) return quotients;
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    quotients[kind] = Quotient(plan.types.count > kBound ? ExtremumFraction<true>(kind, plan, v)
                               : plan.is_general         ? GeneralFraction<false>(kind, plan, g)
                                                         : ExtremumFraction<false>(kind, plan, v));
  }
  return quotients;
}

__global__ void __launch_bounds__(kRunElements, 4)
    SampleRuns(Scratch scratch, int runs_per_sample) {
  __shared__ cub::Uninitialized<SampleStorage> storage;
  auto& [job, largest] = storage.Alias();
  // Periodic data would defeat a fixed position.
  const uint64_t hash = (blockIdx.x + uint64_t{1}) * 0x9E37'79B9'7F4A'7C15;
  const int run = static_cast<int>(blockIdx.x) * runs_per_sample +
                  static_cast<int>(hash >> 40) % runs_per_sample;
  const int tile = run / kTileRuns, warp = static_cast<int>(threadIdx.y);
  if (warp == 0) {
    WarpCopy(job, JobOf(scratch, tile), kScannedJobBytes<true>);
    if (job.plan.is_general) WarpCopy(job, JobOf(scratch, tile));
  }
  __syncthreads();
  // TOSA's tests do without the pre-pass, which keeps their code out of this kernel.
  if (job.plan.test == ElementTest::kTosa) return;

  const int start = (run - job.first_tile * kTileRuns) * kRunElements;
  const Thresholds own = QuotientsAt(job, start + ThreadInRun());
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const double value = WarpLargest(Larger(0.0, own[kind]));
    if (Lane() == 0) largest[warp][kind] = value;
  }
  __syncthreads();
  if (warp > 0 || Lane() >= kExtremumCount) return;
  double value = 0;
  for (const auto& of_warp : largest) value = Larger(value, of_warp[Lane()]);
  if (value > job.earlier[Lane()]) OfferSeed(scratch, job, tile, Lane(), value);
}

}  // namespace

cudaError_t LaunchSample(const Tuning& tuning, const Scratch& scratch, int tiles,
                         cudaStream_t stream) {
  const int apart = std::max((tiles - 1) / tuning.sampled_runs + 1, tuning.tiles_per_sample);
  if (const int samples = tiles / apart; samples > 0)
    SampleRuns<<<samples, dim3(kWarp, kRunWarps), 0, stream>>>(scratch, apart * kTileRuns);
  return cudaGetLastError();
}

const void* SampleKernel() { return reinterpret_cast<const void*>(SampleRuns); }

}  // namespace tensorcmp::cuda
