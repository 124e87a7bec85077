// This is the GPU's verdict-only scan, as kernels/reduce/verdict.h defines it. A step that its
// screen cannot clear is judged element by element.
#include "kernels/cuda/byte_loop.cuh"
#include "kernels/cuda/float_loop.cuh"
#include "kernels/reduce/verdict.h"

namespace tensorcmp::cuda {
namespace {

template <class Format>
class FloatVerdict {
 public:
  struct Storage {};

  __device__ FloatVerdict(const Plan& plan, const TileThresholds& /*limits*/, Storage& /*storage*/)
      : plan_(plan) {}

  __device__ __forceinline__ void Prepare() {
    const Tolerance& t = plan_.tolerance;
    // ulp(r) is more than half of epsilon times abs(r).
    slope_ = FloatBelow(t.slope * (t.per_ulp ? plan_.ulp.epsilon / 2 : 1) * kFloatMargin);
    base_ = FloatBelow(t.base * kFloatMargin), floor_ = FloatBelow(t.floor * kFloatMargin);
  }

  __device__ __forceinline__ void Load(Step<Format>& step) { items_.Load(step); }

  // A value that is not finite shows in the step's sums.
  __device__ __forceinline__ bool IsClear() {
    int signs = 0;
    step_dd_ = step_rr_ = 0;
#pragma unroll
    for (int i = 0; i < LaneFloats<Format>::kCount; ++i) {
      const float r = items_.r(i), d = items_.x(i) - r;
      signs |= __float_as_int(fmaxf(__fmaf_rd(slope_, fabsf(r), base_), floor_) - fabsf(d));
      step_dd_ = fmaf(d, d, step_dd_), step_rr_ = fmaf(r, r, step_rr_);
    }
    return (signs | (step_dd_ + step_rr_ <= kLargestSum && !items_.HidesNan() ? 0 : -1)) >= 0;
  }

  __device__ __forceinline__ void Keep() { dd_ += step_dd_, rr_ += step_rr_; }
  __device__ __forceinline__ void Finish(Sums& sums) const {
    SetRoughSums(WarpSum(dd_), WarpSum(rr_), sums);
  }

 private:
  static constexpr float kLargestSum = 0x1p100;  // A tile's sums then cannot overflow.

  const Plan& plan_;
  LaneFloats<Format> items_;
  float base_ = 0, slope_ = 0, floor_ = 0, step_dd_ = 0, step_rr_ = 0, dd_ = 0, rr_ = 0;
};

// The default atol of these types is at most their smallest number, so a match needs no sums.
template <class Format>
struct ByteVerdict : ByteLoop<Format> {
  using ByteLoop<Format>::ByteLoop;
  __device__ void Keep() {}
  __device__ void Finish(Sums& /*sums*/) const {}
};

template <class Format>
using VerdictLoop = std::conditional_t<Format::kIsBytes, ByteVerdict<Format>, FloatVerdict<Format>>;

template <class Format>
struct VerdictStorage {
  typename VerdictLoop<Format>::Storage loop;
  Step<Format> steps[2];
  Job job;
  Partial partial;
  TileThresholds limits;
};

template <class Format>
__global__ void __launch_bounds__(kWarp, kWarpsPerSm) CheckTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<VerdictStorage<Format>> storage;
  VerdictStorage<Format>& shared = storage.Alias();
  const int tile = first_tile + static_cast<int>(blockIdx.x);
  if (Lane() < kExtremumCount) shared.limits.Set(Lane(), {kInfinity, true});
  WarpCopy(shared.job, JobOf(scratch, tile), kScannedJobBytes<false>);
  const Plan& plan = shared.job.plan;
  const OperandTypes types = Format::Types(plan);
  VerdictLoop<Format> loop(plan, shared.limits, shared.loop);
  bool has_mismatch = false;
  double dd = 0, rr = 0;
  ForEachStep(
      shared.job, types, tile, shared.steps, [&] { loop.Prepare(); },
      [&](Step<Format>& step, int /*start*/) {
        loop.Load(step);
        if (__all_sync(kAllLanes, loop.IsClear())) return loop.Keep();
#pragma unroll 1
        for (int i = 0; i < Step<Format>::kRuns * kItems && !has_mismatch; ++i) {
          const Values v = step.ValuesOf(types, i);
          has_mismatch = JudgeTolerance(plan.tolerance, plan.ulp, plan.equal_nan, v).mismatch;
          if (IsFinite(v)) dd = fma(v.d, v.d, dd), rr = fma(v.r, v.r, rr);
        }
      });
  Partial partial;
  loop.Finish(partial.sums);
  partial.sums[kSumDD] += WarpSum(dd), partial.sums[kSumRR] += WarpSum(rr);
  partial.counts[kMismatches] = __any_sync(kAllLanes, has_mismatch);
  if (Lane() == 0) shared.partial = partial;
  WarpCopy(scratch.tile_partials[tile], shared.partial);
}

}  // namespace

ScanKernel VerdictKernel(const Plan& plan) {
  if (!plan.is_verdict_only || plan.is_general) return {};
  const auto tuned = []<class Actual, class Expected>(Actual, Expected) -> ScanKernel {
    using Format = TunedFormat<Actual, Expected, false>;
    if constexpr (Format::kIsBytes || Format::kIsFloats) {
      return {CheckTiles<Format>, sizeof(Step<Format>)};
    } else {
      return {};
    }
  };
  return ChooseLoop<ScanKernel>(plan.types, tuned, {});
}

}  // namespace tensorcmp::cuda
