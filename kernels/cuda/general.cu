// This is the GPU's general loop. A warp takes a tile, and each lane reads one element at a time
// straight from global memory and judges it with kernels/rules/general.h.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/loop.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {
namespace {

struct GeneralStorage {
  Job job;
  Partial partial;
  cub::WarpReduce<double>::TempStorage reduce_doubles;
  cub::WarpReduce<int>::TempStorage reduce_ints;
  cub::WarpReduce<StepSizes>::TempStorage reduce_steps;
};

class GeneralScanner {
 public:
  __device__ explicit GeneralScanner(GeneralStorage& shared)
      : shared_(shared), job_(shared.job), plan_(shared.job.plan), thresholds_(job_.earlier) {}

  // Leaves the result in the storage's partial, and returns the runs that hold a mismatch.
  __device__ __forceinline__ RunMask Scan(int start) {
    if (Lane() < kExtremumCount) shared_.partial.extrema[Lane()] = {};
    RunMask mismatch_runs = 0;
    const int end = min(start + kTileElements, job_.count);
#pragma unroll 1
    for (int first = start; first < end; first += kWarp) {
      bool is_included = first + Lane() < end;
      Element element;
      GeneralValues g;
      if (is_included) {
        element = LoadGeneral(plan_, job_.data, job_.first, first + Lane());
        g = DecodeGeneral(plan_, element);
        is_included = !IsMasked(plan_, job_.data, first + Lane(), g.whole);
        counts_[kMasked] += !is_included;
      }
      if (__any_sync(kAllLanes, is_included && Add(g, element.index))) {
        mismatch_runs |= 1U << (first - start) / kRunElements;
      }
      Raise(is_included && IsFinite(g.whole), element, g);
    }
    End();
    return mismatch_runs;
  }

 private:
  // Returns whether the element mismatches.
  __device__ __forceinline__ bool Add(const GeneralValues& g, int64_t index) {
    const Judgement judgement = JudgeGeneral(plan_, g);
    counts_[kMismatches] += judgement.mismatch;
    if (IsFinite(g.whole)) {
      AddPart(g.real);
      if (plan_.general.is_complex) AddPart(g.imaginary);
      sums_[kSumTerm] += judgement.term;
      sums_[kSumTermSquared] = fma(g.step, g.step, sums_[kSumTermSquared]);
      if (IsResolved(g.whole.r, g.step)) steps_.resolved = Larger(steps_.resolved, g.step);
      if (g.step > steps_.swallowing && IsSwallowed(g.whole, g.step)) {
        steps_.swallowing = g.step, steps_.swallowed_index = index;
      }
    } else {
      unsigned which = 0;  // A variable index would take the counts out of their registers.
      CountNonFinite(g.whole, judgement, [&](Count count) { which |= 1U << count; });
#pragma unroll
      for (int i = 0; i < kMismatches; ++i) counts_[i] += static_cast<int>(which >> i & 1);
    }
    return judgement.mismatch;
  }

  __device__ __forceinline__ void AddPart(const Values& v) {
    sums_[kSumAbsD] += std::fabs(v.d);
    AddSignedSums(v, sums_);
    counts_[kActualNonZero] |= v.x != 0;
    counts_[kExpectedNonZero] |= v.r != 0;
  }

  // The lanes hold neighbouring elements, so the lowest lane wins a tie.
  __device__ __forceinline__ void Raise(bool is_finite, const Element& element,
                                        const GeneralValues& g) {
    // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
    if (!has_finite_) {
      const int first = __ffs(static_cast<int>(__ballot_sync(kAllLanes, is_finite))) - 1;
      has_finite_ = first >= 0;
      __syncwarp();
      for (int kind = 0; kind < kExtremumCount && Lane() == first; ++kind) {
        shared_.partial.extrema[kind] = {0, element};
      }
    }
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const double threshold = thresholds_[kind];
      const Fraction fraction = GeneralFraction(kind, plan_, g);
      const bool may_exceed =
          is_finite && threshold < kInfinity &&
          std::signbit(fma(threshold, fraction.denominator, -fraction.numerator));
      if (!__any_sync(kAllLanes, may_exceed)) continue;
      const double value = may_exceed ? Quotient(fraction) : 0;
      const double largest = __shfl_sync(
          kAllLanes,
          cub::WarpReduce<double>(shared_.reduce_doubles).Reduce(value, ::cuda::maximum<>{}), 0);
      if (largest <= threshold) continue;
      const int first = __ffs(static_cast<int>(__ballot_sync(kAllLanes, value == largest))) - 1;
      __syncwarp();
      if (Lane() == first) shared_.partial.extrema[kind] = {value, element};
      thresholds_[kind] = largest;
    }
  }

  __device__ __forceinline__ void End() {
#pragma unroll
    for (int i = 0; i < kSumCount; ++i) {
      const double sum = cub::WarpReduce<double>(shared_.reduce_doubles).Sum(sums_[i]);
      if (Lane() == 0) shared_.partial.sums[i] = sum;
    }
#pragma unroll
    for (int i = 0; i < kCountCount; ++i) {
      const int count = cub::WarpReduce<int>(shared_.reduce_ints).Sum(counts_[i]);
      if (Lane() == 0) shared_.partial.counts[i] = count;
    }
    const StepSizes steps = cub::WarpReduce<StepSizes>(shared_.reduce_steps)
                                .Reduce(steps_, [](const StepSizes& a, const StepSizes& b) {
                                  return MergeSteps(a, b);
                                });
    if (Lane() == 0) shared_.partial.ranges = {}, shared_.partial.steps = steps;
  }

  GeneralStorage& shared_;
  const Job& job_;
  const Plan& plan_;
  Thresholds thresholds_;
  Sums sums_{};
  std::array<int, kCountCount> counts_{};
  StepSizes steps_;
  bool has_finite_ = false;
};

__global__ void __launch_bounds__(kWarp)
    ScanGeneralTiles(Scratch scratch, int first_tile, int /*step_runs*/) {
  __shared__ cub::Uninitialized<GeneralStorage> storage;
  GeneralStorage& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  WarpCopy(shared.job, JobOf(scratch, tile));
  const RunMask runs = GeneralScanner(shared).Scan((tile - shared.job.first_tile) * kTileElements);
  WarpCopy(scratch.tile_partials[tile], shared.partial);
  if (Lane() == 0) scratch.tile_mismatches[tile] = {runs, 0};
}

}  // namespace

ScanKernel GeneralScanKernel() { return {ScanGeneralTiles, 0}; }

}  // namespace tensorcmp::cuda
