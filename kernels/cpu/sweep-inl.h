// These exact loops over one run work in fp64, and assume that every pair is finite.
#if defined(TENSORCMP_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_SWEEP_INL
#undef TENSORCMP_SWEEP_INL
#else
#define TENSORCMP_SWEEP_INL
#endif

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

struct VectorUlp {
  Vec exponent_bits, floor, epsilon;

  explicit VectorUlp(const UlpScale& scale)
      : exponent_bits(Splat(BitCast<double>(scale.exponent_bits))),
        floor(Splat(scale.floor)),
        epsilon(Splat(scale.epsilon)) {}

  HWY_INLINE Vec operator()(Vec value) const {
    return hn::Mul(hn::Max(hn::And(value, exponent_bits), floor), epsilon);
  }
};

// Vectorizes ExtremumFraction's denominator. For kWorst that is the allowance.
struct Denominators {
  VectorUlp ulp;
  Vec floor, base, slope;
  bool per_ulp;

  explicit Denominators(const Plan& plan)
      : ulp(plan.ulp),
        floor(Splat(plan.tolerance.floor)),
        base(Splat(plan.tolerance.base)),
        slope(Splat(plan.tolerance.slope)),
        per_ulp(plan.tolerance.per_ulp) {}

  template <int kKind>
  HWY_INLINE Vec Of(Vec x, Vec r) const {
    if constexpr (kKind == kMaxAbs) return Splat(1);
    if constexpr (kKind == kMaxRel) return hn::Abs(r);
    if constexpr (kKind == kMaxSymRel) return hn::Max(hn::Abs(x), hn::Abs(r));
    if constexpr (kKind == kMaxUlp) return ulp(r);
    return hn::Max(hn::Add(base, hn::Mul(slope, per_ulp ? ulp(r) : hn::Abs(r))), floor);
  }
};

// Calls visit(i, mask) with the elements from `i` on that are beyond the plan's tolerance.
template <class Number, class Visit>
HWY_INLINE void ForEachOverTolerance(const Run<Number>& run, const Denominators denominators,
                                     const Visit& visit) {
  const auto reader = run.reader();
  for (int i = 0; i < kRunElements; i += kLanes) {
    Vec x, r, d;
    reader.LoadDoubles(i, x, r, d);
    visit(i, hn::Gt(hn::Abs(d), denominators.Of<kWorst>(x, r)));
  }
}

// Counts the elements of a run whose bits differ.
template <class Bits>
int64_t CountDifferent(const ByRole<const std::byte*>& data) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<Bits> lanes;
  const auto* actual = reinterpret_cast<const uint8_t*>(data[kActual]);
  const auto* expected = reinterpret_cast<const uint8_t*>(data[kExpected]);
  size_t different = 0;
  for (size_t i = 0; i < kRunElements * sizeof(Bits); i += hn::Lanes(bytes)) {
    different += hn::CountTrue(lanes, hn::Ne(hn::BitCast(lanes, hn::LoadU(bytes, actual + i)),
                                             hn::BitCast(lanes, hn::LoadU(bytes, expected + i))));
  }
  return static_cast<int64_t>(different);
}

struct DotProductSums {
  Vec sum, sum_of_squares;
  int64_t mismatches = 0;
  int64_t unchecked = 0;
  alignas(HWY_ALIGNMENT) double worst_numerator[kRunElements];
};

// Applies the dot-product rule to finite pairs. JudgeDotProduct takes those with an unusual bound.
inline void SweepDotProduct(const DotProduct& rule, const Run<double>& run, DotProductSums& out) {
  const auto reader = run.reader();
  const Vec zero = hn::Zero(kDoubles), limit = Splat(rule.limit);
  const Vec unit_scale = Splat(rule.unit_scale), unit_floor = Splat(rule.unit_floor);
  const Vec checked_below = Splat(rule.checked_below);
  const VectorUlp actual_ulp(rule.actual_ulp);
  Vec sum = zero, squares = zero;
  out.mismatches = out.unchecked = 0;
  for (int i = 0; i < kRunElements; i += kLanes) {
    const Vec x = reader.Load(kActual, i), b = reader.Load(kBound, i);
    Vec d = reader.Difference(i);
    const Mask all_zero = hn::Eq(hn::Or3(x, d, b), zero);
    const Mask usual = hn::Or(hn::And(hn::Gt(b, zero), hn::Lt(b, checked_below)), all_zero);
    if (rule.wider_accumulator) {
      const Vec excess = hn::Sub(hn::Abs(d), hn::Mul(actual_ulp(x), Splat(0.5)));
      d = hn::CopySignToAbs(hn::Max(excess, zero), d);
    }
    Vec e = hn::IfThenElseZero(usual, hn::Div(d, hn::Max(hn::Mul(b, unit_scale), unit_floor)));
    out.mismatches += static_cast<int64_t>(hn::CountTrue(kDoubles, hn::Gt(hn::Abs(e), limit)));
    hn::Store(hn::Abs(e), kDoubles, out.worst_numerator + i);
    if (HWY_UNLIKELY(!hn::AllTrue(kDoubles, usual))) {
      alignas(HWY_ALIGNMENT) double terms[kLanes];
      hn::Store(e, kDoubles, terms);
      ForEachLane(kDoubles, hn::Not(usual), i, [&](int at) {
        const Judgement judgement = JudgeDotProduct(rule, run.At(at));
        out.mismatches += judgement.mismatch;
        out.unchecked += judgement.unchecked;
        out.worst_numerator[at] = DotProductWorst(rule, judgement).numerator;
        terms[at - i] = judgement.term;
      });
      e = LoadAt(terms, 0);
    }
    sum = hn::Add(sum, e);
    squares = hn::MulAdd(e, e, squares);
  }
  out.sum = sum;
  out.sum_of_squares = squares;
}

struct Record {
  double value = 0;
  int position = -1;  // It stays -1 if nothing in the run exceeds the threshold.
};

// Returns whether some quotient may exceed a finite threshold. fraction(i, numerator, denominator)
// loads a vector of them, and `drop_ties` says that TieMargin may be used.
template <class Fractions>
HWY_INLINE bool MayExceed(const Fractions& fraction, double threshold, bool drop_ties) {
  if (!HWY_NATIVE_FMA) return true;
  const Vec limit = Splat(threshold), margin = Splat(drop_ties ? TieMargin(threshold) : 0);
  Vec numerator, denominator, signs = hn::Zero(kDoubles);
  for (int i = 0; i < kRunElements; i += kLanes) {
    fraction(i, numerator, denominator);
    const Vec slack = hn::MulSub(limit, denominator, numerator);
    signs = hn::Or(signs, drop_ties ? hn::MulAdd(margin, denominator, slack) : slack);
  }
  return !hn::AllFalse(kDoubles, hn::IsNegative(signs));
}

// Finds the largest quotient of a run, and the first one if several tie.
template <int kKind, class Fractions>
HWY_INLINE Record FindRecord(const Fractions& fraction, double threshold) {
  alignas(HWY_ALIGNMENT) double quotients[kRunElements];
  Vec numerator, denominator, largest = hn::Zero(kDoubles);
  for (int i = 0; i < kRunElements; i += kLanes) {
    fraction(i, numerator, denominator);
    Vec quotient = kKind == kMaxAbs ? numerator : hn::Div(numerator, denominator);
    quotient = hn::IfThenZeroElse(hn::IsNaN(quotient), quotient);  // This matches Quotient.
    hn::Store(quotient, kDoubles, quotients + i);
    largest = hn::Max(largest, quotient);
  }
  const double value = hn::ReduceMax(kDoubles, largest);
  if (value <= threshold) return {};
  for (int i = 0;; i += kLanes) {
    const intptr_t lane = hn::FindFirstTrue(kDoubles, hn::Eq(LoadAt(quotients, i), Splat(value)));
    if (lane >= 0) return {value, i + static_cast<int>(lane)};
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
