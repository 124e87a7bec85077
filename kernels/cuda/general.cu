// This is the GPU's general loop. A warp takes a tile straight from global memory, and judges each
// element with kernels/rules/general.h. Under a tolerance, a lane reads four real elements at a
// time, and the warp looks at them again only if they may raise an extremum.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/group.cuh"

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
      : shared_(shared), job_(shared.job), plan_(shared.job.plan) {}

  // Leaves the result in the storage's partial, and returns the runs that hold a mismatch.
  __device__ __forceinline__ RunMask Scan(const Scratch& scratch, int tile) {
    if (Lane() < kExtremumCount) shared_.partial.extrema[Lane()] = {};
    const Seed seed = SeededThreshold(scratch, job_, tile, min(Lane(), kExtremumCount - 1));
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind)
      thresholds_[kind] = __shfl_sync(kAllLanes, seed.value, kind);
    const GroupReader reader(job_);
    const bool in_groups = plan_.test == ElementTest::kTolerance && !plan_.general.is_complex;
    RunMask mismatch_runs = 0;
    const int start = (tile - job_.first_tile) * kTileElements,
              end = min(start + kTileElements, job_.count);
#pragma unroll 1
    for (int first = start; first < end; first += kWarpElements) {
      bool has_mismatch = false, may_raise = false;
      const bool is_added =
          in_groups && AddGroup(reader, first + Lane() * kGroup, has_mismatch, may_raise);
      if (!is_added || !has_finite_ || __any_sync(kAllLanes, may_raise)) {
#pragma unroll 1
        for (int at = first; at < min(first + kWarpElements, end); at += kWarp) {
          has_mismatch |= ScanSingly(at + Lane(), is_added);
        }
      }
      if (__any_sync(kAllLanes, has_mismatch))
        mismatch_runs |= 1U << (first - start) / kRunElements;
    }
    End();
    return mismatch_runs;
  }

 private:
  // Returns false, and adds nothing, unless the whole warp's elements are finite.
  __device__ __forceinline__ bool AddGroup(const GroupReader& reader, int position,
                                           bool& has_mismatch, bool& may_raise) {
    GroupValues group = reader.Read(position);
    double sizes = 0;
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (!group.counts(i)) group.items[i] = {};
      sizes += std::fabs(group.items[i].d) + std::fabs(group.items[i].r);
    }
    if (!__all_sync(kAllLanes, sizes < 0x1p1000)) return false;
    counts_[kMasked] += __popc(group.masked) - min(max(position + kGroup - job_.count, 0), kGroup);

    const Tolerance t = plan_.tolerance;
    const UlpScale ulp = plan_.ulp;
    const bool is_scaled = plan_.types.is_scaled();
    std::array<int, kExtremumCount> signs{};
    int mismatches = 0;
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const auto [x, r, d, step] = group.items[i];
      const double size = std::fabs(d), unit = t.per_step ? step : 1;
      const double allowance =
          Allowance({t.floor * unit, t.base * unit, t.slope, t.per_ulp}, ulp, r);
      mismatches += size > allowance && group.counts(i);
      AddFinite({x, r, d}, step, job_.first + position + i);
      const double divisors[] = {1, std::fabs(r), fmax(std::fabs(x), std::fabs(r)),
                                 is_scaled ? step : Ulp(ulp, r), allowance};
#pragma unroll
      for (int kind = 0; kind < kExtremumCount; ++kind)
        signs[kind] |= UpperHalf(fma(thresholds_[kind], divisors[kind], -size));
    }
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind)
      may_raise |= signs[kind] < 0 && thresholds_[kind] < kInfinity;
    counts_[kMismatches] += mismatches, has_mismatch = mismatches > 0;
    return true;
  }

  // Raises the extrema. Unless the element is added already, it adds it and says if it mismatches.
  __device__ __forceinline__ bool ScanSingly(int position, bool is_added) {
    bool is_included = position < job_.count;
    Element element;
    GeneralValues g;
    if (is_included) {
      element = LoadGeneral(plan_, job_.data, job_.first, position);
      g = DecodeGeneral(plan_, element);
      is_included = !IsMasked(plan_, job_.data, position, g.whole);
      counts_[kMasked] += !is_included && !is_added;
    }
    Raise(is_included && IsFinite(g.whole), element, g);
    return !is_added && is_included && Add(g, element.index);
  }

  __device__ __forceinline__ void AddFinite(const Values& v, double step, int64_t index) {
    AddPart(v);
    sums_[kSumTermSquared] = fma(step, step, sums_[kSumTermSquared]);
    if (IsResolved(v.r, step)) steps_.resolved = Larger(steps_.resolved, step);
    if (step > steps_.swallowing && IsSwallowed(v, step))
      steps_.swallowing = step, steps_.swallowed_index = index;
  }

  // Returns whether the element mismatches.
  __device__ __forceinline__ bool Add(const GeneralValues& g, int64_t index) {
    const Judgement judgement = JudgeGeneral(plan_, g);
    counts_[kMismatches] += judgement.mismatch;
    if (IsFinite(g.whole)) {
      AddFinite(g.real, g.step, index);
      if (plan_.general.is_complex) AddPart(g.imaginary);
      sums_[kSumTerm] += judgement.term;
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
    if (Lane() != 0) return;
    shared_.partial.ranges = {}, shared_.partial.needs_new_sums = false,
    shared_.partial.steps = steps;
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

__global__ void __launch_bounds__(kWarp, kWideWarpsPerSm)
    ScanGeneralTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<GeneralStorage> storage;
  GeneralStorage& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  WarpCopy(shared.job, JobOf(scratch, tile));
  const RunMask runs = GeneralScanner(shared).Scan(scratch, tile);
  WarpCopy(scratch.tile_partials[tile], shared.partial);
  if (Lane() == 0) scratch.tile_mismatches[tile] = {runs, 0};
}

}  // namespace

ScanKernel GeneralScanKernel() { return {ScanGeneralTiles}; }

}  // namespace tensorcmp::cuda
