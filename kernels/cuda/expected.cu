// These kernels measure an expected that is not complex. A warp takes a tile.
#include "kernels/cuda/float_loop.cuh"
#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/reduction.cuh"

namespace tensorcmp::cuda {
namespace {

__global__ void __launch_bounds__(kWarp) SumExpectedTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<Job> storage;
  Job& job = storage.Alias();
  const int tile = FindTile(scratch, first_tile, job),
            end = min((tile + 1) * kTileElements, job.count);
  const GroupReader reader(job);
  ExpectedSums sums;
#pragma unroll 1
  for (int at = tile * kTileElements + Lane() * kGroup; at < end; at += kWarpElements) {
    const GroupValues group = reader.Read(at);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (group.counts(i) && std::isfinite(group.items[i].r)) sums.AddFinite(group.items[i].r);
    }
  }
  sums = WarpMerge(sums);
  if (Lane() == 0) ResultOf<ExpectedSums>(job, tile).state = sums;
}

// Expected stands in for actual, so one operand is enough.
using OneOperandFormat = SizedFormat<4, 0>;

// Returns whether a lane's items hold no fill, and have squares that a ProductSum can add.
__device__ __forceinline__ bool AreUsual(const float (&items)[kItems]) {
  float largest = 0, lowest = 0;
#pragma unroll
  for (const float r : items) largest = LargerSize(largest, r), lowest = fminf(lowest, r);
  return lowest > static_cast<float>(kHighestFill) && largest <= 0x1p50F &&
         (kHasFastFp64 || largest >= 0x1p-40F || largest == 0);
}

__global__ void __launch_bounds__(kWarp, kWarpsPerSm)
    SumExpectedFloats(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<Job> storage;
  __shared__ Step<OneOperandFormat> steps[2];
  Job& job = storage.Alias();
  const int tile = FindTile(scratch, first_tile, job);
  const DType type = job.plan.types.of[kActual];
  const FloatMasker masker(job);
  ExpectedSums sums;
  ProductSum usual;
  int usual_count = 0;
  const auto add = [&](Step<OneOperandFormat>& step, int start) {
#pragma unroll 1
    for (int at = Lane() * kItems; at < Step<OneOperandFormat>::kElements; at += kRunElements) {
      float items[kItems];
      ReadFloats(type, step.Operand(kActual), at, items);
      const unsigned skipped = masker.LeftOut(start + at, items, items);
#pragma unroll
      for (int i = 0; i < kItems && skipped != 0; ++i)
        items[i] = (skipped >> i & 1) != 0 ? 0 : items[i];
      if (AreUsual(items)) {
#pragma unroll
        for (const float r : items) usual.Add(r, r);
        usual.Renormalize(), usual_count += kItems - __popc(skipped);
        continue;
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if ((skipped >> i & 1) == 0 && isfinite(items[i])) sums.AddFinite(items[i]);
      }
    }
  };
  ForEachStep(job, {{type}, 1}, job.first_tile + tile, steps, [] {}, add);
  sums.rest = sums.rest + Squares{.usual = usual.Take(), .count = usual_count};
  sums = WarpMerge(sums);
  if (Lane() == 0) ResultOf<ExpectedSums>(job, tile).state = sums;
}

}  // namespace

ScanKernel ExpectedSumsKernel(const Plan& plan) {
  if (HasNarrowFloats(plan)) return {SumExpectedFloats, sizeof(Step<OneOperandFormat>)};
  return {SumExpectedTiles};
}

}  // namespace tensorcmp::cuda
