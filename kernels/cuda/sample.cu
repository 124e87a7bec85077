// A warp sees too few elements to find good thresholds by itself, so this pre-pass seeds them from
// a sample of the whole launch. Seeds only save work: they never change a result.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/seeds.cuh"
#include "kernels/cuda/stage.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {
namespace {

struct SampleStorage {
  Stage<SharedFormat<true>> stage;
  Job job;
  cub::WarpReduce<double>::TempStorage reduce;
};

__global__ void __launch_bounds__(kWarp) SampleRuns(Scratch scratch, int runs_per_sample) {
  __shared__ cub::Uninitialized<SampleStorage> storage;
  auto& [stage, job, reduce] = storage.Alias();
  // Periodic data would defeat a fixed position.
  const uint64_t hash = (blockIdx.x + uint64_t{1}) * 0x9E37'79B9'7F4A'7C15;
  const int run = static_cast<int>(blockIdx.x) * runs_per_sample +
                  (static_cast<int>(hash >> 40) & (runs_per_sample - 1));
  const int tile = run / kTileRuns;
  WarpCopy(job, JobOf(scratch, tile), kScannedJobBytes<true>);
  const int start = (run - job.first_tile * kTileRuns) * kRunElements;
  // TOSA's tests do without seeds, which keeps their code out of this kernel.
  if (start >= job.count || job.plan.test == ElementTest::kTosa) return;

  const OperandTypes types = job.plan.types;
  const bool is_general = job.plan.is_general;
  if (is_general) {
    WarpCopy(job, JobOf(scratch, tile));
  } else {
    FetchRun(stage, job, start);
  }

  Thresholds largest{};
#pragma unroll 1
  for (int i = 0; i < kItems; ++i) {
    const int position = start + Position(i);
    if (position >= job.count) break;
    const GeneralValues g =
        is_general ? DecodeGeneral(job.plan, LoadGeneral(job.plan, job.data, 0, position))
                   : GeneralValues{.whole = stage.ValuesOf(types, i)};
    const Values& v = g.whole;
    if (!IsFinite(v) || IsMasked(job.plan, job.data, position, v)) continue;
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const Fraction fraction = types.count > kBound ? ExtremumFraction<true>(kind, job.plan, v)
                                : is_general         ? GeneralFraction<false>(kind, job.plan, g)
                                                     : ExtremumFraction<false>(kind, job.plan, v);
      largest[kind] = Larger(largest[kind], Quotient(fraction));
    }
  }
#pragma unroll
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const double value = cub::WarpReduce<double>(reduce).Reduce(largest[kind], ::cuda::maximum<>{});
    if (Lane() == 0 && value > job.earlier[kind]) {
      OfferSeed(scratch, job, tile, kind, value);
    }
  }
}

}  // namespace

cudaError_t LaunchSample(const Tuning& tuning, const Scratch& scratch, int tiles,
                         cudaStream_t stream) {
  const int samples = tiles * kTileRuns / tuning.runs_per_sample;
  if (samples > 0) SampleRuns<<<samples, kWarp, 0, stream>>>(scratch, tuning.runs_per_sample);
  return cudaGetLastError();
}

const void* SampleKernel() { return reinterpret_cast<const void*>(SampleRuns); }

}  // namespace tensorcmp::cuda
