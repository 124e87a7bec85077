// One warp's pass over one tile.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {

struct Candidate {
  double value;
  int position;
};

// What a tile's warp keeps in shared memory.
template <class Format>
struct TileStorage {
  static constexpr int kFitting = kStageBudgetBytes / sizeof(Stage<Format>);
  static constexpr int kStages = kFitting < 2 ? 2 : kFitting > kMaxStages ? kMaxStages : kFitting;

  Stage<Format> stages[kStages];
  Job job;
  Partial partial;
  Thresholds thresholds;
  Thresholds tie_margins;
  int rare_counts[kCountCount];
  cub::WarpReduce<double>::TempStorage reduce_doubles;
  cub::WarpReduce<unsigned>::TempStorage reduce_words;
  cub::WarpReduce<Candidate>::TempStorage reduce_candidates;
};

// Every run goes through a branch-free loop that keeps the sums and only asks whether an element
// needs more. Those that do are read again from shared memory, never from global memory.
template <class Format>
class TileScanner {
 public:
  __device__ explicit TileScanner(TileStorage<Format>& shared)
      : shared_(shared), plan_(shared.job.plan), types_(Format::Types(shared.job.plan)) {}

  // Scans the tile at element `start` of the job, and leaves the result in the storage's partial.
  // Lane 0 gets the runs that hold a mismatch.
  __device__ __forceinline__ RunMask Scan(int start, const Job& sampled_job) {
    constexpr int kStages = TileStorage<Format>::kStages;
    const int end = min(start + kTileElements, shared_.job.count);
    const auto fetch = [&](int run) {
      const int at = start + run * kRunElements;
      if (at < end) shared_.stages[unsigned(run) % kStages].Fetch(shared_.job, types_, at);
      __pipeline_commit();
    };
    Begin(sampled_job);
    RunMask mismatch_runs = 0;
#pragma unroll 1
    for (int run = 1 - kStages; start + run * kRunElements < end; ++run) {
      fetch(run + kStages - 1);
      if (run < 0) continue;
      __pipeline_wait_prior(kStages - 1);
      __syncwarp();
      const int mismatches =
          ScanRun(shared_.stages[unsigned(run) % kStages], start + run * kRunElements);
      mismatches_ += mismatches;
      if (mismatches > 0) mismatch_runs |= RunMask{1} << run;
      __syncwarp();
    }
    End();
    return ReduceWords(mismatch_runs, [](unsigned a, unsigned b) { return a | b; });
  }

 private:
  using Items = Values[kItems];

  __device__ __forceinline__ void Begin(const Job& sampled_job) {
    if (Lane() < kCountCount) shared_.rare_counts[Lane()] = 0;
    if (Lane() < kExtremumCount) {
      // The sampled element may come later, so a tie with it must still get through.
      const uint64_t sampled = sampled_job.sampled[Lane()];
      const double below = BitCast<double>(sampled > 0 ? sampled - 1 : 0);
      SetThreshold(Lane(), Larger(below, shared_.job.earlier[Lane()]));
      shared_.partial.extrema[Lane()] = {};
    }
    __syncwarp();
    live_ =
        __ballot_sync(kAllLanes, Lane() < kExtremumCount && shared_.thresholds[Lane()] < kInfinity);
  }

  __device__ __forceinline__ void End() {
#pragma unroll
    for (int i = 0; i < (Format::kHasBound ? kSumCount : kSumTermSquared); ++i) {
      sums_[i] = cub::WarpReduce<double>(shared_.reduce_doubles).Sum(sums_[i]);
    }
    const unsigned mismatches = ReduceWords(mismatches_, ::cuda::std::plus<>{});
    const bool x_non_zero = __any_sync(kAllLanes, x_bits_ << 1 != 0);
    const bool r_non_zero = __any_sync(kAllLanes, r_bits_ << 1 != 0);
    if (Lane() == 0) {
#pragma unroll
      for (int i = 0; i < kSumCount; ++i) shared_.partial.sums[i] = sums_[i];
      shared_.rare_counts[kMismatches] = static_cast<int>(mismatches);
      shared_.rare_counts[kActualNonZero] = x_non_zero;
      shared_.rare_counts[kExpectedNonZero] = r_non_zero;
    }
    __syncwarp();
    if (Lane() < kCountCount) shared_.partial.counts[Lane()] = shared_.rare_counts[Lane()];
  }

  // Returns this lane's number of mismatches.
  __device__ __forceinline__ int ScanRun(Stage<Format>& stage, int start) {
    Items items;
    int mismatches = 0;
    unsigned non_finite = 0;
    double abs_d = ReadItems(stage, items);
    if (Format::kMayBeNonFinite && !__all_sync(kAllLanes, abs_d < kInfinity)) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) non_finite |= IsFinite(items[i]) ? 0 : 1 << i;
      mismatches = ClearNonFinite(stage, non_finite);
      __syncwarp();
      abs_d = ReadItems(stage, items);
    }
    sums_[kSumAbsD] += abs_d;

    int over = 0;
    unsigned signs[kExtremumCount] = {};
#pragma unroll
    for (const Values& v : items) {
      AddToSums(v);
      Fraction worst;
      if constexpr (Format::kHasBound) {
        const Judgement judgement = JudgeDotProduct(plan_.dot_product, v);
        sums_[kSumTerm] += judgement.term;
        sums_[kSumTermSquared] = fma(judgement.term, judgement.term, sums_[kSumTermSquared]);
        over += judgement.mismatch;
        if (judgement.unchecked) atomicAdd(&shared_.rare_counts[kUnchecked], 1);
        worst = DotProductWorst(plan_.dot_product, judgement);
      } else {
        worst = ExtremumFraction<false>(kWorst, plan_, v);
        over += worst.top > worst.bottom;
      }
#pragma unroll
      for (int kind = 0; kind < kExtremumCount; ++kind) {
        signs[kind] |=
            Filter(kind, kind == kWorst ? worst : ExtremumFraction<false>(kind, plan_, v));
      }
    }

    if (!has_finite_) OfferFirstFinite(stage, start, non_finite);
    unsigned flagged = 0;
#pragma unroll
    for (int kind = 0; kind < kExtremumCount; ++kind) flagged |= signs[kind] >> 31 << kind;
    if (__any_sync(kAllLanes, (flagged & live_) != 0)) RaiseExtrema(stage, start, flagged & live_);

    if constexpr (!Format::kHasBound) {
      if (Format::kMayBeBitwise && plan_.test == ElementTest::kBits) over = CountDifferent(stage);
      if (IsScreened(plan_.test) && over > 0) over = JudgeScreened(stage);
    }
    return mismatches + over;
  }

  // Returns the sum of abs(d), which is not finite if any of the items is not.
  __device__ __forceinline__ double ReadItems(Stage<Format>& stage, Items& items) const {
    stage.Read(types_, items);
    double abs_d = 0;
#pragma unroll
    for (const Values& v : items) abs_d += std::fabs(v.d);
    return abs_d;
  }

  __device__ __forceinline__ void AddToSums(const Values& v) {
    sums_[kSumD] += v.d;
    sums_[kSumX] += v.x;
    sums_[kSumR] += v.r;
    sums_[kSumDD] = fma(v.d, v.d, sums_[kSumDD]);
    sums_[kSumXX] = fma(v.x, v.x, sums_[kSumXX]);
    sums_[kSumRR] = fma(v.r, v.r, sums_[kSumRR]);
    sums_[kSumXR] = fma(v.x, v.r, sums_[kSumXR]);
    if constexpr (Format::kMayBeF64) {
      x_bits_ |= BitCast<uint64_t>(v.x);
      r_bits_ |= BitCast<uint64_t>(v.r);
    }
  }

  // Has its top bit set if the quotient may exceed the threshold.
  __device__ __forceinline__ unsigned Filter(int kind, Fraction f) const {
    double slack = fma(shared_.thresholds[kind], f.bottom, -f.top);
    if (Format::kDropTies && IsRounded(kind))
      slack = fma(shared_.tie_margins[kind], f.bottom, slack);
    return __double2hiint(slack);
  }

  __device__ __forceinline__ void SetThreshold(int kind, double value) {
    shared_.thresholds[kind] = value;
    shared_.tie_margins[kind] = TieMargin(value);
  }

  // Counts and zeroes the items in `found`, and returns how many of them mismatch.
  __device__ __forceinline__ int ClearNonFinite(Stage<Format>& stage, unsigned found) {
    int mismatches = 0;
    for (; found != 0; found &= found - 1) {
      const int item = __ffs(static_cast<int>(found)) - 1;
      const Values v = stage.ValuesOf(types_, item);
      const Judgement judgement =
          Format::kHasBound ? JudgeDotProduct(plan_.dot_product, v) : JudgeWithoutBound(plan_, v);
      mismatches += judgement.mismatch;
      CountNonFinite(v, judgement, [&](Count count) { atomicAdd(&shared_.rare_counts[count], 1); });
      stage.Clear(types_, item);
    }
    return mismatches;
  }

  // The bits loop.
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
      sums_[kSumTerm] += judgement.term;
    }
    return mismatches;
  }

  // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
  __device__ __forceinline__ void OfferFirstFinite(Stage<Format>& stage, int start,
                                                   unsigned non_finite) {
    const int item = __ffs(static_cast<int>(~non_finite)) - 1;
    const unsigned mine = item < kItems ? Position(item) : kRunElements;
    const int position =
        __shfl_sync(kAllLanes, static_cast<int>(ReduceWords(mine, ::cuda::minimum<>{})), 0);
    has_finite_ = position < min(kRunElements, shared_.job.count - start);
    if (has_finite_ && Lane() < kExtremumCount) Record(Lane(), stage, start, {0, position});
  }

  __device__ __forceinline__ void RaiseExtrema(Stage<Format>& stage, int start, unsigned flagged) {
#pragma unroll 1
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const bool is_flagged = (flagged >> kind & 1) != 0;
      if (!__any_sync(kAllLanes, is_flagged)) continue;
      Candidate best{0, 0};
#pragma unroll 1
      for (int i = 0; is_flagged && i < kItems; ++i) {
        const Values v = stage.ValuesOf(types_, i);
        const double value = Quotient(ExtremumFraction<Format::kHasBound>(kind, plan_, v));
        if (value > best.value) best = {value, Position(i)};
      }
      best =
          cub::WarpReduce<Candidate>(shared_.reduce_candidates)
              .Reduce(best, [](const Candidate& a, const Candidate& b) {
                return (a.value == b.value ? b.position < a.position : b.value > a.value) ? b : a;
              });
      __syncwarp();
      if (Lane() == 0 && best.value > shared_.thresholds[kind]) {
        Record(kind, stage, start, best);
        SetThreshold(kind, best.value);
      }
      __syncwarp();
      if (shared_.thresholds[kind] == kInfinity) live_ &= ~(1U << kind);
    }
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
  double sums_[kSumCount] = {};
  uint64_t x_bits_ = 0, r_bits_ = 0;  // Every value of an f64 operand, ORed together.
  unsigned mismatches_ = 0;
  unsigned live_ = 0;  // The extrema whose thresholds are finite.
  bool has_finite_ = false;
};

}  // namespace tensorcmp::cuda
