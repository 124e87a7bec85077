// The screen is the first loop over a run, and finds which others it needs. It uses floats where it
// can, as a vector holds twice as many. Every rounding errs towards running an exact loop.
#if defined(TENSORCMP_SCREEN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_SCREEN_INL
#undef TENSORCMP_SCREEN_INL
#else
#define TENSORCMP_SCREEN_INL
#endif

#include <algorithm>
#include <optional>

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// A screen's answer has bit `kind` set for each extremum that the run may raise, and these two.
inline constexpr unsigned kMayMismatch = 1U << kExtremumCount;
inline constexpr unsigned kMayBeNonFinite = 2U << kExtremumCount;

template <class Number>
class Screen {
 public:
  Screen(const Plan& plan, const Thresholds& thresholds)
      : plan_(plan),
        exponent_bits_(plan.ulp.exponent_bits != 0 ? Limits::infinity() : 0),
        ulp_floor_(static_cast<Number>(plan.ulp.floor)),
        is_plain_(!plan.tolerance.per_ulp && plan.tolerance.floor == 0),
        may_round_(!Run<Number>::kIsWide && !DifferencesFitFloat(plan.types)),
        is_sparse_(!Run<Number>::kIsWide &&
                   HasSparseQuotients(plan.types.of[kActual], plan.types.of[kExpected])) {
    SetThresholds(thresholds, 0);
  }

  // x - r is rounded only where one side is not within a factor of two of the other. Until such a
  // pair has been met, the limits need no margin, so that ties stay ties. The first one raises
  // maxSymRel, and then this returns true: its run must be screened again.
  //
  // `attained` has the bit of each threshold that is known to be some element's quotient.
  bool SetThresholds(const Thresholds& thresholds, unsigned attained) {
    const bool needs_margin = may_round_ && thresholds[kMaxSymRel] >= 0.49;
    const double shrink = needs_margin ? kShrink : 1;
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      thresholds_[kind] = RoundDown(thresholds[kind] * (kind == kMaxUlp ? plan_.ulp.epsilon : 1) *
                                    (kind == kWorst ? 1 : shrink));
      if (thresholds[kind] == kInfinity) enabled_ &= ~(1U << kind);
      if ((attained >> kind & 1) != 0 && CanDropTies(kind, thresholds[kind])) {
        thresholds_[kind] = std::nextafter(RoundDown(thresholds[kind]), Limits::max());
      }
    }
    is_within_tolerance_ = thresholds[kWorst] <= 1;
    // The caps keep the allowance finite. A sloped one is lowered by more than it can be rounded
    // up, also among the subnormals, unless it is a plain multiple of a power of two.
    const Tolerance& t = plan_.tolerance;
    const double lower = t.slope == 0 || (t.per_ulp && t.base == 0) ? shrink : kShrink;
    floor_ = RoundDown(t.floor * shrink);
    base_ = RoundDown(std::min(t.base, 0x1p100) * lower);
    slope_ = RoundDown(std::min(t.slope * (t.per_ulp ? plan_.ulp.epsilon : 1), 1.0) * lower);
    if (t.slope > 0 && base_ < 2 * Limits::min()) base_ = -Limits::min(), is_plain_ = false;
    return needs_margin != std::exchange(has_margin_, needs_margin);
  }

  // Returns whether it would let no tie through, if it knew that this threshold is attained.
  bool CanDropTies(int kind, double threshold) const {
    return is_sparse_ && (kind == kMaxRel || kind == kMaxSymRel) && threshold > 0 &&
           threshold < kSparseQuotients;
  }

  HWY_NOINLINE unsigned operator()(const typename Run<Number>::Reader& run) const {
    if (!is_plain_) return Flags<false, true>(run);
    return is_within_tolerance_ ? Flags<true, false>(run) : Flags<true, true>(run);
  }

  // Counts the mismatches of a finite run, unless an element is too near its allowance to tell.
  HWY_NOINLINE std::optional<int64_t> CountOver(const typename Run<Number>::Reader& run) const {
    const Tolerance& t = plan_.tolerance;
    if (!is_plain_ || t.base > 0x1p100 || t.slope > 1 || (t.slope > 0 && slope_ == 0))
      return std::nullopt;
    const Tag tag;
    const Numbers base = hn::Set(tag, base_), slope = hn::Set(tag, slope_);
    const Numbers growth = hn::Set(tag, 1 + 16 * Limits::epsilon()),
                  least = hn::Set(tag, 2 * Limits::min());
    LaneCount<Tag> may_be, surely;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(tag)) {
      const Numbers size = hn::Abs(run.Difference(i));
      const Numbers low = hn::MulAdd(slope, hn::Abs(run.Load(kExpected, i)), base);
      may_be.Add(hn::Gt(size, low)), surely.Add(hn::Gt(size, hn::MulAdd(low, growth, least)));
    }
    const int64_t count = surely.Total();
    return count == may_be.Total() ? std::optional(count) : std::nullopt;
  }

 private:
  using Limits = std::numeric_limits<Number>;
  using Tag = hn::ScalableTag<Number>;
  using Numbers = hn::Vec<Tag>;
  static constexpr double kShrink = 1 - 4.0 * Limits::epsilon();

  // Returns a finite Number that is not above `value`, nor subnormal, since those can be slow.
  static Number RoundDown(double value) {
    if (value < Limits::min()) return 0;
    const auto nearest = static_cast<Number>(std::min<double>(value, Limits::max()));
    using Bits = hwy::MakeUnsigned<Number>;
    return BitCast<Number>(BitCast<Bits>(nearest) - Bits{nearest > value});
  }

  // All but `size` are negative where a limit is exceeded. One fused step gets that sign right.
  struct Margin {
    Numbers size, rel, sym, ulp, worst, over;
  };

  template <bool kIsPlain>
  HWY_INLINE Margin MarginAt(const typename Run<Number>::Reader& run, int i) const {
    const auto splat = [](Number value) HWY_ATTR { return hn::Set(Tag(), value); };
    const Numbers x = hn::Abs(run.Load(kActual, i)), r = hn::Abs(run.Load(kExpected, i));
    const Numbers size = hn::Abs(run.Difference(i));
    const Numbers power = hn::Max(hn::And(r, splat(exponent_bits_)), splat(ulp_floor_));
    Numbers allowance =
        hn::MulAdd(splat(slope_), !kIsPlain && plan_.tolerance.per_ulp ? power : r, splat(base_));
    if (!kIsPlain) allowance = hn::Max(allowance, splat(floor_));
    return {size,
            hn::MulSub(splat(thresholds_[kMaxRel]), r, size),
            hn::MulSub(splat(thresholds_[kMaxSymRel]), hn::Max(x, r), size),
            hn::MulSub(splat(thresholds_[kMaxUlp]), power, size),
            hn::MulSub(splat(thresholds_[kWorst]), allowance, size),
            hn::Sub(allowance, size)};
  }

  template <bool kIsPlain, bool kAsksOver>
  HWY_INLINE unsigned Flags(const typename Run<Number>::Reader& run) const {
    constexpr int kWidth = hn::MaxLanes(Tag());
    const Tag tag;
    // As integers, sizes keep their order, and infinity and NaN are above them all.
    const hn::RebindToSigned<Tag> words;
    auto largest = hn::Zero(words);
    Numbers rel = hn::Zero(tag), sym = rel, ulp = rel, worst = rel, over = rel;
    for (int i = 0; i < kRunElements; i += kWidth) {
      const Margin m = MarginAt<kIsPlain>(run, i);
      largest = hn::Max(largest, hn::BitCast(words, m.size));
      rel = hn::Or(rel, m.rel), sym = hn::Or(sym, m.sym);
      ulp = hn::Or(ulp, m.ulp), worst = hn::Or(worst, m.worst);
      if constexpr (kAsksOver) over = hn::Or(over, m.over);
    }
    if constexpr (!kAsksOver) over = worst;
    const Numbers size = hn::BitCast(tag, largest);
    // After an overflow, the signs mean nothing.
    if (!hn::AllTrue(tag, hn::IsFinite(size))) return enabled_;
    if (!HWY_NATIVE_FMA) return enabled_ & ~kMayBeNonFinite;
    const Numbers abs = hn::Sub(hn::Set(tag, thresholds_[kMaxAbs]), size);
    const auto any = [&](Numbers signs)
                         HWY_ATTR { return !hn::AllFalse(tag, hn::IsNegative(signs)); };
    if (!any(hn::Or(hn::Or3(abs, rel, sym), hn::Or3(ulp, worst, over)))) return 0;
    return enabled_ & (any(abs) << kMaxAbs | any(rel) << kMaxRel | any(sym) << kMaxSymRel |
                       any(ulp) << kMaxUlp | any(worst) << kWorst | (any(over) ? kMayMismatch : 0));
  }

  const Plan& plan_;
  Number exponent_bits_, ulp_floor_;
  Number floor_ = 0, base_ = 0, slope_ = 0;  // They give an allowance that is never too large.
  std::array<Number, kExtremumCount> thresholds_{};
  unsigned enabled_ = ~0U;
  bool is_plain_;  // If so, the allowance is just base_ + slope_ * abs(r).
  bool may_round_, is_sparse_;
  bool is_within_tolerance_ = false;  // If so, a mismatch would also be a new `worst`.
  bool has_margin_ = false;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
