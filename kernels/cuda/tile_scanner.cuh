// Scans one tile with one warp.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/byte_loop.cuh"
#include "kernels/cuda/mask.cuh"
#include "kernels/cuda/seeds.cuh"
#include "kernels/cuda/wide_loop.cuh"

namespace tensorcmp::cuda {

struct Candidate {
  double value;
  int position;
};

template <class Format>
using LoopFor = std::conditional_t<Format::kIsBytes, ByteLoop<Format>, WideLoop<Format>>;

// A tile's warp keeps this in shared memory, besides its stages.
template <class Format>
struct TileStorage {
  Job job;
  Partial partial;
  TileThresholds limits;
  typename LoopFor<Format>::Storage loop;
  cub::WarpReduce<double>::TempStorage reduce_doubles;
  cub::WarpReduce<unsigned>::TempStorage reduce_words;
};

// Every run goes through a fast loop that keeps the sums and only asks whether an element needs
// more. Those that do are read again from shared memory, never from global memory.
template <class Format>
class TileScanner {
 public:
  __device__ explicit TileScanner(TileStorage<Format>& shared)
      : shared_(shared),
        plan_(shared.job.plan),
        types_(Format::Types(shared.job.plan)),
        loop_(shared.job.plan, shared.limits, shared.loop) {}

  // Scans one of the job's tiles, and leaves the result in the storage's partial. `stages` has room
  // for two steps. Lane 0 gets the runs that hold a mismatch.
  __device__ __forceinline__ RunMask Scan(const Scratch& scratch, int tile, Stage<Format>* stages,
                                          int step_runs) {
    int start = (tile - shared_.job.first_tile) * kTileElements;
    const int end = min(start + kTileElements, shared_.job.count);
    RunLoader<Format> fetcher(shared_.job, types_, start, end);
    Stage<Format>*current = stages, *next = stages + step_runs;
    fetcher.Fetch(current, step_runs);
    if constexpr (Format::kIsMasked) mask_bytes_.Fetch(shared_.job, start);
    Begin(scratch, tile);

    RunMask mismatch_runs = 0, run = 1;
#pragma unroll 1
    while (start < end) {
      fetcher.Fetch(next, step_runs);
      __pipeline_wait_prior(1);
      __syncwarp();
      const int step_end = min(start + step_runs * kRunElements, end);
#pragma unroll 1
      for (Stage<Format>* stage = current; start < step_end; start += kRunElements, run <<= 1) {
        const int mismatches = ScanRun(*stage++, start);
        mismatches_ += mismatches;
        if (mismatches > 0) mismatch_runs |= run;
      }
      __syncwarp();
      ::cuda::std::swap(current, next);
    }
    End();
    return ReduceWords(mismatch_runs, [](unsigned a, unsigned b) { return a | b; });
  }

 private:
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
    loop_.Prepare();
  }

  __device__ __forceinline__ void End() {
    const auto count = [&](int which, unsigned own) {
      const unsigned all = ReduceWords(own, ::cuda::std::plus<>{});
      if (Lane() == 0) shared_.partial.counts[which] = all;
    };
    count(kMismatches, mismatches_);
    if constexpr (Format::kIsMasked) count(kMasked, masked_count_);
    if constexpr (Format::kMayBeF64) {
      count(kActualNonZero, loop_.SawNonZero(kActual));
      count(kExpectedNonZero, loop_.SawNonZero(kExpected));
    }
    if (__any_sync(kAllLanes, rare_counts_ != 0)) {
#pragma unroll 1
      for (int which = 0; which < kMismatches; ++which) {
        count(which, rare_counts_ >> which * kCountBits & ((1 << kCountBits) - 1));
      }
    }
    Sums sums = loop_.Finish();
    sums[kSumTerm] += screened_terms_;
#pragma unroll
    for (int i = 0; i < kSumCount; ++i) {
      if (i < kSumTerm || Format::kHasBound || (i == kSumTerm && IsScreened(plan_.test))) {
        sums[i] = cub::WarpReduce<double>(shared_.reduce_doubles).Sum(sums[i]);
      }
    }
    if (Lane() != 0) return;
    shared_.partial.sums = sums;
    shared_.partial.ranges = {};
    shared_.partial.steps = {};
  }

  // Returns this lane's number of mismatches.
  __device__ __forceinline__ int ScanRun(Stage<Format>& stage, int start) {
    int mismatches = 0;
    unsigned masked = 0, non_finite = 0;
    if constexpr (Format::kIsMasked) {
      masked = ClearMasked(shared_.job, types_, start, mask_bytes_, stage);
      masked_count_ += __popc(masked);
      if (__all_sync(kAllLanes, masked == (1U << kItems) - 1)) return 0;
    }
    const bool are_finite = loop_.Read(stage);
    if (Format::kMayBeNonFinite && !__all_sync(kAllLanes, are_finite)) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) non_finite |= loop_.IsSuspect(i) ? 1 << i : 0;
      mismatches = ClearNonFinite(stage, non_finite);
      __syncwarp();
      loop_.Read(stage);
    }
    LaneFindings findings = loop_.Add(stage);
    rare_counts_ += static_cast<uint64_t>(findings.unchecked) << kUnchecked * kCountBits;

    if (!has_finite_) OfferFirstFinite(stage, start, masked | non_finite);
    int signs = 0;
#pragma unroll
    for (const int sign : findings.signs) signs |= sign;
    if (__any_sync(kAllLanes, signs < 0)) RaiseExtrema(stage, start, findings);

    if (!Format::kHasBound && plan_.test != ElementTest::kTolerance) {
      if (Format::kMayBeBitwise && plan_.test == ElementTest::kBits) {
        findings.over = CountDifferent(stage);
      } else if (findings.over > 0) {
        findings.over = JudgeScreened(stage);
      }
    }
    return mismatches + findings.over;
  }

  // Counts and zeroes the non-finite items among the suspects, leaves only those in the mask, and
  // returns how many of them mismatch.
  __device__ __forceinline__ int ClearNonFinite(Stage<Format>& stage, unsigned& suspects) {
    int mismatches = 0;
    for (unsigned rest = suspects; rest != 0; rest &= rest - 1) {
      const int item = __ffs(static_cast<int>(rest)) - 1;
      const Values v = stage.ValuesOf(types_, item);
      if (Format::kMayBeF64 && IsFinite(v)) {  // Only the difference overflowed.
        suspects &= ~(1U << item);
        continue;
      }
      const Judgement judgement =
          Format::kHasBound ? JudgeDotProduct(plan_.dot_product, v) : JudgeWithoutBound(plan_, v);
      mismatches += judgement.mismatch;
      CountNonFinite(v, judgement,
                     [&](Count count) { rare_counts_ += uint64_t{1} << count * kCountBits; });
      stage.Clear(types_, item);
    }
    return mismatches;
  }

  // Counts this lane's items whose bits differ.
  __device__ __forceinline__ int CountDifferent(Stage<Format>& stage) const {
    int different = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Element element = stage.ElementAt(types_, 0, Position(i));
      different += element.bits[kActual] != element.bits[kExpected];
    }
    return different;
  }

  __device__ __forceinline__ int JudgeScreened(Stage<Format>& stage) {
    int mismatches = 0;
#pragma unroll 1
    for (int i = 0; i < kItems; ++i) {
      const Judgement judgement = JudgeWithoutBound(plan_, stage.ValuesOf(types_, i));
      mismatches += judgement.mismatch;
      screened_terms_ += judgement.term;
    }
    return mismatches;
  }

  // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
  __device__ __forceinline__ void OfferFirstFinite(Stage<Format>& stage, int start,
                                                   unsigned left_out) {
    const int item = __ffs(static_cast<int>(~left_out)) - 1;
    const unsigned mine = item < kItems ? Position(item) : kRunElements;
    const int position =
        __shfl_sync(kAllLanes, static_cast<int>(ReduceWords(mine, ::cuda::minimum<>{})), 0);
    has_finite_ = position < min(kRunElements, shared_.job.count - start);
    if (has_finite_ && Lane() < kExtremumCount) Record(Lane(), stage, start, {0, position});
  }

  __device__ __forceinline__ void RaiseExtrema(Stage<Format>& stage, int start,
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
      for (int i = 0; is_flagged && i < kItems; ++i) {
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
          ReduceWords(best.value == largest ? best.position : kRunElements, ::cuda::minimum<>{});
      best = {largest, static_cast<int>(position)};
      __syncwarp();
      if (Lane() == 0) {
        Record(kind, stage, start, best);
        shared_.limits.Set(kind, best.value);
      }
      __syncwarp();
      has_risen = true;
    }
    if (has_risen) loop_.Prepare();
  }

  __device__ __forceinline__ void Record(int kind, Stage<Format>& stage, int start,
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
  LoopFor<Format> loop_;
  double screened_terms_ = 0;
  uint64_t rare_counts_ = 0;
  MaskBytes mask_bytes_;
  unsigned mismatches_ = 0, masked_count_ = 0;
  bool has_finite_ = false;
};

}  // namespace tensorcmp::cuda
