// This loop takes any plain types in fp64, one run at a time. It counts the mismatches, and asks
// whether an extremum may rise. For a pairing with no fast loop, it also keeps the sums.
#pragma once

#include "kernels/cuda/loop.cuh"

namespace tensorcmp::cuda {

template <class Format>
class ExactLoop {
 public:
  static constexpr bool kKeepsSums = !Format::kIsBytes && !Format::kIsFloats;

  __device__ ExactLoop(const Plan& plan, const TileThresholds& limits)
      : plan_(plan), limits_(limits), types_(Format::Types(plan)) {}

  // It is called at the start of a tile, and after a threshold has risen.
  __device__ __forceinline__ void Prepare() {
    // The product is rounded down, since a tiny one may not be exact.
    ulp_limit_ = __dmul_rd(limits_.thresholds[kMaxUlp], plan_.ulp.epsilon);
    rel_mask_ = limits_.thresholds[kMaxRel] < kInfinity ? ~0 : 0;
    worst_mask_ = limits_.thresholds[kWorst] < kInfinity ? ~0 : 0;
    is_plain_ = !plan_.tolerance.per_ulp && plan_.tolerance.floor == 0;
  }

  // Takes this lane's items from `first` on, and returns whether they are all surely finite.
  __device__ __forceinline__ bool Read(Step<Format>& stage, int first) {
    stage.Read(types_, first, items_);
    abs_d_ = std::fabs(items_[0].d);
#pragma unroll
    for (int i = 1; i < kItems; ++i) abs_d_ += std::fabs(items_[i].d);
    return abs_d_ < kInfinity;
  }

  __device__ __forceinline__ bool IsSuspect(int item) const {
    return !(std::fabs(items_[item].d) < kInfinity);
  }

  __device__ __forceinline__ LaneFindings Add(Step<Format>& stage, int first) {
    if constexpr (kKeepsSums) sums_[kSumAbsD] += abs_d_;
    uint64_t abs = 0, rel = 0, sym = 0, ulp = 0;
#pragma unroll
    for (const Values& v : items_) {
      if constexpr (kKeepsSums) AddToSums(v);
      const double size = std::fabs(v.d);
      abs |= BitCast<uint64_t>(limits_.thresholds[kMaxAbs] - size);
      rel |= Margin(kMaxRel, ExtremumFraction<false>(kMaxRel, plan_, v));
      sym |= Margin(kMaxSymRel, ExtremumFraction<false>(kMaxSymRel, plan_, v));
      ulp |= BitCast<uint64_t>(fma(ulp_limit_, UlpPower(plan_.ulp, v.r), -size));
    }
    LaneFindings findings;
    findings.signs = {SignOf(abs), SignOf(rel) & rel_mask_, SignOf(sym), SignOf(ulp), 0};
    if constexpr (Format::kHasBound) {
      JudgeDotProducts(stage, first, findings);
    } else if (is_plain_) {
      const double base = plan_.tolerance.base, slope = plan_.tolerance.slope;
      JudgeTolerances([&](double r) { return base + slope * std::fabs(r); }, findings);
    } else {
      JudgeTolerances([&](double r) { return Allowance(plan_.tolerance, plan_.ulp, r); }, findings);
    }
    findings.signs[kWorst] &= worst_mask_;
    return findings;
  }

  __device__ __forceinline__ Sums Finish() const { return sums_; }
  __device__ bool SawNonZero(Role role) const { return bits_[role] << 1 != 0; }

 private:
  __device__ __forceinline__ uint64_t Margin(int kind, Fraction f) const {
    return limits_.template Margin<Format::kTiesOften>(kind, f);
  }

  __device__ __forceinline__ void AddToSums(const Values& v) {
    AddSignedSums(v, sums_);
    if constexpr (Format::kActualBytes == 8) bits_[kActual] |= BitCast<uint64_t>(v.x);
    if constexpr (Format::kMayBeF64) bits_[kExpected] |= BitCast<uint64_t>(v.r);
  }

  template <class AllowanceOf>
  __device__ __forceinline__ void JudgeTolerances(const AllowanceOf& allowance_of,
                                                  LaneFindings& findings) const {
    uint64_t worst = 0;
#pragma unroll
    for (const Values& v : items_) {
      const Fraction fraction{std::fabs(v.d), allowance_of(v.r)};
      findings.over += fraction.numerator > fraction.denominator;
      worst |= Margin(kWorst, fraction);
    }
    findings.signs[kWorst] = SignOf(worst);
  }

  __device__ __forceinline__ void JudgeDotProducts(Step<Format>& stage, int first,
                                                   LaneFindings& findings) {
    const DotProduct& rule = plan_.dot_product;
    uint64_t worst = 0;
    const auto add = [&](const Judgement& judgement, Fraction fraction) {
      sums_[kSumTerm] += judgement.term;
      sums_[kSumTermSquared] = fma(judgement.term, judgement.term, sums_[kSumTermSquared]);
      findings.over += judgement.mismatch;
      findings.unchecked += judgement.unchecked;
      worst |= Margin(kWorst, fraction);
    };
    bool are_usual = true;
#pragma unroll
    for (const Values& v : items_) are_usual &= HasUsualBound(rule, v);
    if (__all_sync(kAllLanes, are_usual)) {
      if (rule.wider_accumulator) {
#pragma unroll
        for (Values& v : items_) v.d = DiscountOutputRounding(rule, v);
      }
#pragma unroll
      for (const Values& v : items_) {
        const double e = v.d / DotProductUnit(rule, v.b);
        add({std::fabs(e) > rule.limit, false, e}, {std::fabs(e), rule.limit});
      }
    } else {
#pragma unroll 1
      for (int i = 0; i < kItems; ++i) {
        const Judgement judgement = JudgeDotProduct(rule, stage.ValuesOf(types_, first + i));
        add(judgement, DotProductWorst(rule, judgement));
      }
    }
    findings.signs[kWorst] = SignOf(worst);
  }

  const Plan& plan_;
  const TileThresholds& limits_;
  const OperandTypes types_;
  Values items_[kItems];
  double abs_d_ = 0;  // This is the sum of abs(d) over items_.
  Sums sums_{};
  uint64_t bits_[2] = {};  // Each ORs together every value of one side.
  double ulp_limit_ = 0;
  int rel_mask_ = 0, worst_mask_ = 0;  // These two thresholds are often infinite.
  bool is_plain_ = false;
};

}  // namespace tensorcmp::cuda
