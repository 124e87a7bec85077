// This is the GPU's general loop. A warp takes a tile straight from global memory, and judges each
// element with kernels/rules/general.h. Under a tolerance, a lane reads four real elements at a
// time, and the warp looks at them again only if they may raise an extremum.
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/scaled_loop.cuh"

namespace tensorcmp::cuda {
namespace {

struct GeneralStorage {
  Job job;
  Partial partial;
};

template <bool kIsTosa>
class GeneralScanner {
 public:
  __device__ explicit GeneralScanner(GeneralStorage& shared)
      : shared_(shared), job_(shared.job), plan_(shared.job.plan) {}

  // These two leave the result in the storage's partial, and return the runs with a mismatch.
  __device__ __forceinline__ RunMask Scan(const Scratch& scratch, int tile) {
    Begin(scratch, tile);
    const int start = (tile - job_.first_tile) * kTileElements;
    ScanRange(start, start + kTileElements, false);
    return End();
  }

  __device__ __forceinline__ RunMask ScanScaled(const Scratch& scratch, int tile) {
    __shared__ Step<ScaledFormat> steps[2];
    __shared__ UnitTable table;
    ScaledLoop loop(job_, table);
    const auto begin = [&] {
      Begin(scratch, tile), loop.Prepare(thresholds_);
      table.Prepare(plan_.general.codes[kActual]);
    };
    const auto scan = [&](Step<ScaledFormat>& step, int first) {
#pragma unroll 1
      for (int offset = 0; offset < Step<ScaledFormat>::kElements; offset += kRunElements) {
        const int start = first + offset;
        const ScaledLoop::Outcome outcome = start + kRunElements <= job_.count
                                                ? loop.Add(step, offset, start, sums_, steps_)
                                                : ScaledLoop::kNotAdded;
        if (outcome == ScaledLoop::kDone && has_finite_) continue;
        // Of a run that is done, only the tile's first finite pair is wanted.
        const int end = start + (outcome == ScaledLoop::kDone ? 1 : kRunElements);
        ScanRange(start, end, outcome != ScaledLoop::kNotAdded);
        loop.Prepare(thresholds_);
      }
    };
    ForEachStep(job_, {{plan_.types.of[kActual], plan_.types.of[kExpected]}}, tile, steps, begin,
                scan);
    loop.Finish(sums_);
    return End();
  }

 private:
  __device__ __forceinline__ void Begin(const Scratch& scratch, int tile) {
    if (Lane() < kExtremumCount) shared_.partial.extrema[Lane()] = {};
    const Seed seed = SeededThreshold(scratch, job_, tile, min(Lane(), kExtremumCount - 1));
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind)
      thresholds_[kind] = __shfl_sync(kAllLanes, seed.value, kind);
  }

  __device__ __forceinline__ void ScanRange(int start, int end, bool is_summed) {
    const GroupReader reader(job_);
    const bool in_groups =
        !kIsTosa && plan_.test == ElementTest::kTolerance && !plan_.general.is_complex;
    end = min(end, job_.count);
#pragma unroll 1
    for (int first = start; first < end; first += kWarpElements) {
      bool has_mismatch = false, may_raise = false;
      const bool is_added = in_groups && AddGroup(reader, first + Lane() * kGroup, is_summed,
                                                  has_mismatch, may_raise);
      if (!is_added || !has_finite_ || __any_sync(kAllLanes, may_raise)) {
#pragma unroll 1
        for (int at = first; at < min(first + kWarpElements, end); at += kWarp) {
          has_mismatch |= ScanSingly(at + Lane(), is_added);
        }
      }
      if (__any_sync(kAllLanes, has_mismatch))
        mismatch_runs_ |= 1U << first % kTileElements / kRunElements;
    }
  }

  // Returns false, and adds nothing, unless the whole warp's elements are finite.
  __device__ __forceinline__ bool AddGroup(const GroupReader& reader, int position, bool is_summed,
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
      if (!is_summed) AddFinite({x, r, d}, step);
      NoteStep({x, r, d}, step, job_.first + position + i, steps_);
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

  __device__ __forceinline__ void AddFinite(const Values& v, double step) {
    AddPart(v);
    sums_[kSumTermSquared] = fma(step, step, sums_[kSumTermSquared]);
  }

  // Returns whether the element mismatches.
  __device__ __forceinline__ bool Add(const GeneralValues& g, int64_t index) {
    const Judgement judgement = JudgeGeneral<kIsTosa>(plan_, g);
    counts_[kMismatches] += judgement.mismatch;
    if (IsFinite(g.whole)) {
      AddFinite(g.real, g.step), NoteStep(g.real, g.step, index, steps_);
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
      const Fraction fraction = GeneralFraction<kIsTosa>(kind, plan_, g);
      const bool may_exceed =
          is_finite && threshold < kInfinity &&
          std::signbit(fma(threshold, fraction.denominator, -fraction.numerator));
      if (!__any_sync(kAllLanes, may_exceed)) continue;
      const double value = may_exceed ? Quotient(fraction) : 0;
      const double largest = WarpLargest(value);
      if (largest <= threshold) continue;
      const int first = __ffs(static_cast<int>(__ballot_sync(kAllLanes, value == largest))) - 1;
      __syncwarp();
      if (Lane() == first) shared_.partial.extrema[kind] = {value, element};
      thresholds_[kind] = largest;
    }
  }

  __device__ __forceinline__ RunMask End() {
#pragma unroll
    for (int i = 0; i < kSumCount; ++i) {
      const double sum = WarpSum(sums_[i]);
      if (Lane() == 0) shared_.partial.sums[i] = sum;
    }
#pragma unroll
    for (int i = 0; i < kCountCount; ++i) {
      const int count = WarpSum(counts_[i]);
      if (Lane() == 0) shared_.partial.counts[i] = count;
    }
    __shared__ cub::WarpReduce<StepSizes>::TempStorage storage;
    const StepSizes steps = cub::WarpReduce<StepSizes>(storage).Reduce(
        steps_, [](const StepSizes& a, const StepSizes& b) { return MergeSteps(a, b); });
    if (Lane() == 0) {
      shared_.partial.ranges = {}, shared_.partial.needs_new_sums = false;
      shared_.partial.steps = steps;
    }
    return mismatch_runs_;
  }

  GeneralStorage& shared_;
  const Job& job_;
  const Plan& plan_;
  Thresholds thresholds_;
  Sums sums_{};
  std::array<int, kCountCount> counts_{};
  StepSizes steps_;
  RunMask mismatch_runs_ = 0;
  bool has_finite_ = false;
};

template <bool kHasScaledLoop, bool kIsTosa = false>
__global__ void __launch_bounds__(kWarp, kHasScaledLoop ? kWarpsPerSm / 2 : kWideWarpsPerSm)
    ScanGeneralTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<GeneralStorage> storage;
  GeneralStorage& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  WarpCopy(shared.job, JobOf(scratch, tile));
  RunMask runs = 0;
  if constexpr (kHasScaledLoop) {
    runs = GeneralScanner<kIsTosa>(shared).ScanScaled(scratch, tile);
  } else {
    runs = GeneralScanner<kIsTosa>(shared).Scan(scratch, tile);
  }
  PublishTile(scratch, shared.job, tile, shared.partial, runs);
}

}  // namespace

ScanKernel GeneralScanKernel(const Plan& plan) {
  if (HasScaledLoop(plan)) return {ScanGeneralTiles<true>, sizeof(Step<ScaledFormat>)};
  if (plan.test == ElementTest::kTosa) return {ScanGeneralTiles<false, true>};
  return {ScanGeneralTiles<false>};
}

}  // namespace tensorcmp::cuda
