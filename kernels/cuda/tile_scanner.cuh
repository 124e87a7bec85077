// Scans one tile with one warp.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/byte_loop.cuh"
#include "kernels/cuda/exact_loop.cuh"
#include "kernels/cuda/mask.cuh"
#include "kernels/cuda/packed_loop.cuh"

namespace tensorcmp::cuda {

struct Candidate {
  double value;
  int position;
};

struct NoLoop {
  struct Storage {};
  __device__ NoLoop(const Plan& /*plan*/, const TileThresholds& /*limits*/, Storage& /*storage*/) {}
  __device__ void Prepare() {}
};

template <class Format>
using FastLoop = std::conditional_t<
    Format::kIsBytes, ByteLoop<Format>,
    std::conditional_t<kHasPackedLoop<Format>, PackedLoop<Format>,
                       std::conditional_t<Format::kIsFloats, FloatLoop<Format>, NoLoop>>>;

// A tile's warp keeps this in shared memory.
template <class Format>
struct TileStorage {
  typename FastLoop<Format>::Storage loop;
  Step<Format> steps[2];
  Job job;
  Partial partial;
  TileThresholds limits;
  cub::WarpReduce<double>::TempStorage reduce_doubles;
  cub::WarpReduce<unsigned>::TempStorage reduce_words;
};

// Every step goes through a fast loop that keeps the sums and only asks whether an element needs
// more. Those that do are read again from shared memory, never from global memory.
template <class Format>
class TileScanner {
 public:
  __device__ explicit TileScanner(TileStorage<Format>& shared)
      : shared_(shared),
        plan_(shared.job.plan),
        types_(Format::Types(shared.job.plan)),
        fast_(shared.job.plan, shared.limits, shared.loop),
        exact_(shared.job.plan, shared.limits) {}

  // Scans one of the job's tiles, and leaves the result in the storage's partial. Lane 0 gets the
  // runs that hold a mismatch.
  __device__ __forceinline__ RunMask Scan(const Scratch& scratch, int tile) {
    ForEachStep(
        shared_.job, types_, tile, shared_.steps, [&] { Begin(scratch, tile); },
        [&](Step<Format>& step, int start) { ScanStep(step, start); });
    End();
    return ReduceWords(mismatch_runs_, [](unsigned a, unsigned b) { return a | b; });
  }

 private:
  static constexpr bool kHasFastLoop = !ExactLoop<Format>::kKeepsSums;
  // A lane has 256 elements of a tile, so all the counts before kMismatches share one word.
  static constexpr int kCountBits = 9;
  static_assert(kMismatches * kCountBits <= 64 && kTileElements / kWarp < 1 << kCountBits);

  __device__ __forceinline__ void Begin(const Scratch& scratch, int tile) {
    if (Lane() < kCountCount) shared_.partial.counts[Lane()] = 0;
    if (Lane() < kExtremumCount) {
      shared_.limits.Set(Lane(), SeededThreshold(scratch, shared_.job, tile, Lane()));
      shared_.partial.extrema[Lane()] = {};
    }
    __syncwarp();
    fast_.Prepare();
    if constexpr (!kHasFastLoop) exact_.Prepare();
  }

  __device__ __forceinline__ void End() {
    const auto count = [&](int which, unsigned own) {
      const unsigned all = ReduceWords(own, ::cuda::std::plus<>{});
      if (Lane() == 0) shared_.partial.counts[which] = all;
    };
    count(kMismatches, mismatches_);
    if constexpr (Format::kIsMasked) count(kMasked, masked_count_);
    if constexpr (Format::kMayBeF64) {
      count(kActualNonZero, exact_.SawNonZero(kActual));
      count(kExpectedNonZero, exact_.SawNonZero(kExpected));
    }
    if (__any_sync(kAllLanes, rare_counts_ != 0)) {
#pragma unroll 1
      for (int which = 0; which < kMismatches; ++which) {
        count(which, rare_counts_ >> which * kCountBits & ((1 << kCountBits) - 1));
      }
    }
    Sums sums = exact_.Finish();
    bool are_accurate = true;
    if constexpr (kHasFastLoop) are_accurate = fast_.Finish(sums);
    sums[kSumTerm] += screened_terms_;
#pragma unroll
    for (int i = 0; i < kSumCount; ++i) {
      if ((i < kSumTerm && !kHasFastLoop) || Format::kHasBound ||
          (i == kSumTerm && IsScreened(plan_.test))) {
        sums[i] = WarpSum(sums[i]);
      }
    }
    if (Lane() != 0) return;
    shared_.partial.sums = sums;
    shared_.partial.ranges = {};
    shared_.partial.needs_new_sums = !are_accurate;
    shared_.partial.steps = {};
  }

  // Below, `start` is the step's position in the job, and `first` a run's first item in the step.
  __device__ __forceinline__ void ScanStep(Step<Format>& step, int start) {
    Coverage coverage = Coverage::kNone;
    if constexpr (Format::kIsMasked) {
      coverage = CoverageOf(shared_.job, start, step);
      if (coverage == Coverage::kAll) masked_count_ += Step<Format>::kElements / kWarp;
      if (coverage == Coverage::kAll || (coverage == Coverage::kSome && !ApplyMask(step, start)))
        return;
    }
    if (coverage == Coverage::kNone && !has_finite_) {
      ForEachRun(start, [&](int first) { OfferFirstFinite(step, start, first, 0); });
    }
    if constexpr (kHasFastLoop) {
      fast_.Load(step);
      const bool is_clear = __all_sync(kAllLanes, fast_.IsClear());
      if (!is_clear || fast_.counts()) {
        if (!is_clear || !CountQuickly(step, start)) Settle(step, start);
        __syncwarp();
        fast_.Load(step);
      }
      fast_.Add();
    } else {
      ScanExactly(step, start);
    }
  }

  // Returns false if an element is too near its allowance for the fast loop to tell.
  __device__ __forceinline__ bool CountQuickly(Step<Format>& step, int start) {
    const int mismatches = fast_.Count(step);
    if (__any_sync(kAllLanes, mismatches == kUnclear)) return false;
    // Listing judges the runs again, so it does no harm to note too many.
    const RunMask runs = ((1U << Step<Format>::kRuns) - 1) << start % kTileElements / kRunElements;
    mismatch_runs_ |= mismatches > 0 ? runs : 0, mismatches_ += mismatches;
    return true;
  }

  // Takes a step that is not clear through the exact loop.
  __device__ __forceinline__ void Settle(Step<Format>& step, int start) {
    exact_.Prepare();
    ScanExactly(step, start);
    if (has_risen_) fast_.Prepare();
    has_risen_ = false;
  }

  template <class Visit>
  __device__ __forceinline__ void ForEachRun(int start, const Visit& visit) const {
    const int runs = min(Step<Format>::kRuns, (shared_.job.count - start - 1) / kRunElements + 1);
#pragma unroll 1
    for (int first = 0; first < runs * kItems; first += kItems) visit(first);
  }

  // Returns whether any element is left.
  __device__ __forceinline__ bool ApplyMask(Step<Format>& step, int start) {
    bool has_any = false;
    ForEachRun(start, [&](int first) {
      const unsigned masked =
          ClearMasked<Format>(shared_.job, types_, start + first * kWarp, step, first);
      masked_count_ += __popc(masked), has_any |= masked != (1U << kItems) - 1;
      OfferFirstFinite(step, start, first, masked);
    });
    return __any_sync(kAllLanes, has_any);
  }

  __device__ __forceinline__ void ScanExactly(Step<Format>& step, int start) {
    ForEachRun(start, [&](int first) {
      const int mismatches = ScanRun(step, start, first);
      mismatches_ += mismatches;
      if (mismatches > 0)
        mismatch_runs_ |= 1U << (start % kTileElements / kRunElements + first / kItems);
    });
  }

  // Returns this lane's number of mismatches.
  __device__ __forceinline__ int ScanRun(Step<Format>& step, int start, int first) {
    int mismatches = 0;
    const bool are_finite = exact_.Read(step, first);
    if (Format::kMayBeNonFinite && !__all_sync(kAllLanes, are_finite)) {
      unsigned suspects = 0;
#pragma unroll
      for (int i = 0; i < kItems; ++i) suspects |= exact_.IsSuspect(i) ? 1 << i : 0;
      mismatches = ClearNonFinite(step, first, suspects);
      __syncwarp();
      exact_.Read(step, first);
    }
    LaneFindings findings = exact_.Add(step, first);
    rare_counts_ += static_cast<uint64_t>(findings.unchecked) << kUnchecked * kCountBits;

    int signs = 0;
#pragma unroll
    for (const int sign : findings.signs) signs |= sign;
    if (__any_sync(kAllLanes, signs < 0)) RaiseExtrema(step, start, first, findings);

    if (!Format::kHasBound && plan_.test != ElementTest::kTolerance) {
      if (Format::kMayBeBitwise && plan_.test == ElementTest::kBits) {
        findings.over = CountDifferent(step, first);
      } else if (findings.over > 0) {
        findings.over = JudgeScreened(step, first);
      }
    }
    return mismatches + findings.over;
  }

  // Counts and zeroes the non-finite items among the suspects, and returns how many mismatch.
  __device__ __forceinline__ int ClearNonFinite(Step<Format>& step, int first, unsigned suspects) {
    int mismatches = 0;
    for (; suspects != 0; suspects &= suspects - 1) {
      const int item = first + __ffs(static_cast<int>(suspects)) - 1;
      const Values v = step.ValuesOf(types_, item);
      if (Format::kMayBeF64 && IsFinite(v)) continue;  // Only the difference overflowed.
      const Judgement judgement =
          Format::kHasBound ? JudgeDotProduct(plan_.dot_product, v) : JudgeWithoutBound(plan_, v);
      mismatches += judgement.mismatch;
      CountNonFinite(v, judgement,
                     [&](Count count) { rare_counts_ += uint64_t{1} << count * kCountBits; });
      step.Clear(types_, item);
    }
    return mismatches;
  }

  // Counts this lane's items whose bits differ.
  __device__ __forceinline__ int CountDifferent(Step<Format>& step, int first) const {
    int different = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Element element = step.ElementAt(types_, 0, Position(first + i));
      different += element.bits[kActual] != element.bits[kExpected];
    }
    return different;
  }

  __device__ __forceinline__ int JudgeScreened(Step<Format>& step, int first) {
    int mismatches = 0;
#pragma unroll 1
    for (int i = first; i < first + kItems; ++i) {
      const Judgement judgement = JudgeWithoutBound(plan_, step.ValuesOf(types_, i));
      mismatches += judgement.mismatch;
      screened_terms_ += judgement.term;
    }
    return mismatches;
  }

  // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
  __device__ __forceinline__ void OfferFirstFinite(Step<Format>& step, int start, int first,
                                                   unsigned masked) {
    if (has_finite_) return;
    unsigned mine = kTileElements;
#pragma unroll 1
    for (int i = 0; i < kItems && mine == kTileElements; ++i) {
      if ((masked >> i & 1) == 0 && IsFinite(step.ValuesOf(types_, first + i)))
        mine = Position(first + i);
    }
    const int position =
        __shfl_sync(kAllLanes, static_cast<int>(ReduceWords(mine, ::cuda::minimum<>{})), 0);
    has_finite_ = position < min(kTileElements, shared_.job.count - start);
    if (has_finite_ && Lane() < kExtremumCount) Record(Lane(), step, start, {0, position});
    __syncwarp();
  }

  __device__ __forceinline__ void RaiseExtrema(Step<Format>& stage, int start, int first,
                                               const LaneFindings& findings) {
    unsigned flagged = 0;
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      flagged |= findings.signs[kind] < 0 ? 1 << kind : 0;
    }
    bool has_risen = false;
#pragma unroll 1
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const double threshold = shared_.limits.thresholds[kind];
      const bool is_flagged = (flagged >> kind & 1) != 0 && threshold < kInfinity;
      if (!__any_sync(kAllLanes, is_flagged)) continue;
      Candidate best{threshold, 0};
#pragma unroll 1
      for (int i = first; is_flagged && i < first + kItems; ++i) {
        const Fraction fraction =
            ExtremumFraction<Format::kHasBound>(kind, plan_, stage.ValuesOf(types_, i));
        if (SignOf(shared_.limits.template Margin<!Format::kMayBeF64>(kind, fraction)) >= 0)
          continue;
        const double value = Quotient(fraction);
        if (value > best.value) best = {value, Position(i)};
      }
      if (!__any_sync(kAllLanes, best.value > threshold)) continue;
      const double largest = __shfl_sync(
          kAllLanes,
          cub::WarpReduce<double>(shared_.reduce_doubles).Reduce(best.value, ::cuda::maximum<>{}),
          0);
      const unsigned position =
          ReduceWords(best.value == largest ? best.position : kTileElements, ::cuda::minimum<>{});
      best = {largest, static_cast<int>(position)};
      __syncwarp();
      if (Lane() == 0) {
        Record(kind, stage, start, best);
        shared_.limits.Set(kind, {best.value, true});
      }
      __syncwarp();
      has_risen = true;
    }
    if (has_risen) exact_.Prepare(), has_risen_ = true;
  }

  __device__ __forceinline__ void Record(int kind, Step<Format>& stage, int start,
                                         Candidate candidate) {
    shared_.partial.extrema[kind] = {
        candidate.value, stage.ElementAt(types_, shared_.job.first + start, candidate.position)};
  }

  template <class Operation>
  __device__ __forceinline__ unsigned ReduceWords(unsigned word, Operation operation) {
    return cub::WarpReduce<unsigned>(shared_.reduce_words).Reduce(word, operation);
  }

  TileStorage<Format>& shared_;
  const Plan& plan_;
  const OperandTypes types_;
  FastLoop<Format> fast_;
  ExactLoop<Format> exact_;
  double screened_terms_ = 0;
  uint64_t rare_counts_ = 0;
  unsigned mismatches_ = 0, masked_count_ = 0;
  RunMask mismatch_runs_ = 0;
  bool has_finite_ = false, has_risen_ = false;
};

}  // namespace tensorcmp::cuda
