// The CPU's vector loops over one run. scan.cc includes it once for each instruction set.
#if defined(TENSORCMP_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_SWEEP_INL
#undef TENSORCMP_SWEEP_INL
#else
#define TENSORCMP_SWEEP_INL
#endif

#include "kernels/cpu/decode-inl.h"
#include "kernels/pairings.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

HWY_INLINE Vec Splat(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE Vec LoadAt(const double* values, int i) { return hn::Load(kDoubles, values + i); }

// The vector form of Ulp.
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

// The plan's constants and the current thresholds, in every lane.
struct Limits {
  VectorUlp ulp;
  Vec floor, base, slope;
  bool per_ulp;
  Vec threshold[kExtremumCount];
  Vec tie_margin[kExtremumCount];

  explicit Limits(const Plan& plan)
      : ulp(plan.ulp),
        floor(Splat(plan.tolerance.floor)),
        base(Splat(plan.tolerance.base)),
        slope(Splat(plan.tolerance.slope)),
        per_ulp(plan.tolerance.per_ulp) {}

  void SetThreshold(int kind, double value) {
    // Infinity times zero would give a NaN with its sign set. A NaN operand keeps its clear sign.
    threshold[kind] = Splat(value == kInfinity ? std::numeric_limits<double>::quiet_NaN() : value);
    tie_margin[kind] = Splat(value == kInfinity ? 0 : TieMargin(value));
  }

  // The vector form of ExtremumFraction's bottom. For kWorst that is the allowance.
  template <int kKind>
  HWY_INLINE Vec Bottom(Vec x, Vec r) const {
    if constexpr (kKind == kMaxAbs) return Splat(1);
    if constexpr (kKind == kMaxRel) return hn::Abs(r);
    if constexpr (kKind == kMaxSymRel) return hn::Max(hn::Abs(x), hn::Abs(r));
    if constexpr (kKind == kMaxUlp) return ulp(r);
    return hn::Max(hn::Add(base, hn::Mul(slope, per_ulp ? ulp(r) : hn::Abs(r))), floor);
  }

  // Has its sign set where top / bottom may exceed the threshold. It needs a fused multiply-add.
  template <int kKind, bool kDropTies>
  HWY_INLINE Vec Filter(Vec top, Vec bottom) const {
    if constexpr (kKind == kMaxAbs) return hn::Sub(threshold[kKind], top);
    const Vec slack = hn::MulSub(threshold[kKind], bottom, top);
    return kDropTies && IsRounded(kKind) ? hn::MulAdd(tie_margin[kKind], bottom, slack) : slack;
  }
};

HWY_INLINE bool MayRaise(Vec filters) {
  return !HWY_NATIVE_FMA || !hn::AllFalse(kDoubles, hn::IsNegative(filters));
}

struct Swept {
  Vec sums[kSumTerm];
  Vec x_bits, r_bits;  // Every magnitude of an f64 operand, ORed together.
  int64_t over;        // Elements beyond the plan's tolerance.
  bool may_raise;      // Whether some element may be a new extremum.
};

// The fast loop. It takes every pair to be finite; if one is not, neither is the sum of abs(d).
template <class Reader>
HWY_INLINE void Sweep(const Reader& reader, const Limits& limits, Swept& out) {
  const hn::RebindToSigned<Doubles> integers;
  const Vec zero = hn::Zero(kDoubles);
  Vec abs_d = zero, sum_d = zero, dd = zero, sum_x = zero, sum_r = zero, xx = zero, rr = zero;
  Vec xr = zero, x_bits = zero, r_bits = zero, filters = zero;
  auto over = hn::Zero(integers);
  for (int i = 0; i < kRunElements; i += kLanes) {
    Vec x, r, d;
    reader.Load(i, x, r, d);
    const Vec size = hn::Abs(d);
    abs_d = hn::Add(abs_d, size);
    sum_d = hn::Add(sum_d, d);
    sum_x = hn::Add(sum_x, x);
    sum_r = hn::Add(sum_r, r);
    dd = hn::MulAdd(d, d, dd);
    xx = hn::MulAdd(x, x, xx);
    rr = hn::MulAdd(r, r, rr);
    xr = hn::MulAdd(x, r, xr);
    if constexpr (Reader::kMayBeF64) {
      x_bits = hn::Or(x_bits, hn::Abs(x));
      r_bits = hn::Or(r_bits, hn::Abs(r));
    }
    const Vec allowance = limits.Bottom<kWorst>(x, r);
    over = hn::Sub(over, hn::BitCast(integers, hn::VecFromMask(kDoubles, hn::Gt(size, allowance))));

    constexpr bool kTies = Reader::kDropTies;
    const Vec relative =
        hn::Or(limits.Filter<kMaxRel, kTies>(size, limits.Bottom<kMaxRel>(x, r)),
               limits.Filter<kMaxSymRel, kTies>(size, limits.Bottom<kMaxSymRel>(x, r)));
    const Vec others = hn::Or3(limits.Filter<kMaxAbs, kTies>(size, size),
                               limits.Filter<kMaxUlp, kTies>(size, limits.Bottom<kMaxUlp>(x, r)),
                               limits.Filter<kWorst, kTies>(size, allowance));
    filters = hn::Or(filters, hn::Or(relative, others));
  }
  out = {{abs_d, sum_d, dd, sum_x, sum_r, xx, rr, xr},
         x_bits,
         r_bits,
         hn::ReduceSum(integers, over),
         MayRaise(filters)};
}

template <class Actual, class Expected>
struct RawReader {
  static constexpr bool kMayBeF64 = Expected::kType == DType::kF64;
  static constexpr bool kDropTies = kTiesOften<Actual, Expected>;
  const std::byte* actual;
  const std::byte* expected;

  HWY_INLINE void Load(int i, Vec& x, Vec& r, Vec& d) const {
    x = LoadWide<Actual>(actual, i);
    r = LoadWide<Expected>(expected, i);
    d = hn::Sub(x, r);
  }
};

struct DecodedReader {
  static constexpr bool kMayBeF64 = true;
  static constexpr bool kDropTies = false;
  const DecodedRun& run;

  HWY_INLINE void Load(int i, Vec& x, Vec& r, Vec& d) const {
    x = LoadAt(run.x, i);
    r = LoadAt(run.r, i);
    d = LoadAt(run.d, i);
  }
};

template <class Actual, class Expected>
void SweepRaw(const ByRole<const std::byte*>& data, const Limits& limits, Swept& out) {
  Sweep(RawReader<Actual, Expected>{data[kActual], data[kExpected]}, limits, out);
}

inline void SweepDecoded(const DecodedRun& run, const Limits& limits, Swept& out) {
  Sweep(DecodedReader{run}, limits, out);
}

// The bits loop: how many of a run's elements differ.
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

struct DotProductSwept {
  Vec sum, sum_of_squares;
  int64_t mismatches = 0;
  int64_t unchecked = 0;
  alignas(HWY_ALIGNMENT) double worst_top[kRunElements];
};

// The dot-product loop, over finite pairs. JudgeDotProduct settles those with an unusual bound.
inline void SweepDotProduct(const DotProduct& rule, const DecodedRun& run, DotProductSwept& out) {
  const Vec zero = hn::Zero(kDoubles), limit = Splat(rule.limit);
  const Vec unit_scale = Splat(rule.unit_scale), unit_floor = Splat(rule.unit_floor);
  const Vec checked_below = Splat(SurelyCheckedBelow(rule));
  const VectorUlp actual_ulp(rule.actual_ulp);
  Vec sum = zero, squares = zero;
  out.mismatches = out.unchecked = 0;
  for (int i = 0; i < kRunElements; i += kLanes) {
    const Vec x = LoadAt(run.x, i), b = LoadAt(run.b, i);
    Vec d = LoadAt(run.d, i);
    const Mask all_zero = hn::Eq(hn::Or3(x, d, b), zero);
    const Mask usual = hn::Or(hn::And(hn::Gt(b, zero), hn::Lt(b, checked_below)), all_zero);
    if (rule.wider_accumulator) {
      const Vec excess = hn::Sub(hn::Abs(d), hn::Mul(actual_ulp(x), Splat(0.5)));
      d = hn::CopySignToAbs(hn::Max(excess, zero), d);
    }
    Vec e = hn::IfThenElseZero(usual, hn::Div(d, hn::Max(hn::Mul(b, unit_scale), unit_floor)));
    out.mismatches += static_cast<int64_t>(hn::CountTrue(kDoubles, hn::Gt(hn::Abs(e), limit)));
    hn::Store(hn::Abs(e), kDoubles, out.worst_top + i);
    if (HWY_UNLIKELY(!hn::AllTrue(kDoubles, usual))) {
      alignas(HWY_ALIGNMENT) double terms[kLanes];
      hn::Store(e, kDoubles, terms);
      ForEachLane(hn::Not(usual), i, [&](int at) {
        const Judgement judgement = JudgeDotProduct(rule, run.At(at, true));
        out.mismatches += judgement.mismatch;
        out.unchecked += judgement.unchecked;
        out.worst_top[at] = DotProductWorst(rule, judgement).top;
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
  int position = -1;  // -1 if nothing in the run exceeds the threshold.
};

// The first largest quotient of a run, where fraction(i, top, bottom) gives a vector of them.
template <int kKind, class Fractions>
Record FindRecord(const Fractions& fraction, const Limits& limits, double threshold,
                  bool drop_ties) {
  Vec top, bottom, filters = hn::Zero(kDoubles);
  for (int i = 0; i < kRunElements; i += kLanes) {
    fraction(i, top, bottom);
    filters = hn::Or(filters, drop_ties ? limits.Filter<kKind, true>(top, bottom)
                                        : limits.Filter<kKind, false>(top, bottom));
  }
  if (!MayRaise(filters)) return {};

  alignas(HWY_ALIGNMENT) double quotients[kRunElements];
  Vec largest = hn::Zero(kDoubles);
  for (int i = 0; i < kRunElements; i += kLanes) {
    fraction(i, top, bottom);
    Vec quotient = kKind == kMaxAbs ? top : hn::Div(top, bottom);
    quotient = hn::IfThenZeroElse(hn::IsNaN(quotient), quotient);  // As Quotient has it.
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
