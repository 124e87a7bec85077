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
    ChooseWidening<DType::kBf16>(), ChooseWidening<DType::kF16>();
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
    counts_ = !Run<Number>::kIsWide && plan_.test == ElementTest::kTolerance && is_plain_ &&
              t.base <= 0x1p100 && t.slope <= 1 && (t.slope == 0 || slope_ > 0) &&
              (t.base == 0 || base_ > 0);

    // A float's power of two is more than half of it, and no symmetric quotient exceeds 2.
    has_quick_ = HWY_NATIVE_FMA && is_plain_ && exponent_bits_ != 0;
    least_slope_ = std::min(thresholds_[kMaxRel], RoundDown(0.5 * thresholds_[kMaxUlp]));
    if (thresholds[kMaxSymRel] < 2) least_slope_ = std::min(least_slope_, thresholds_[kMaxSymRel]);
    return needs_margin != std::exchange(has_margin_, needs_margin);
  }

  // Returns whether it would let no tie through, if it knew that this threshold is attained.
  bool CanDropTies(int kind, double threshold) const {
    return is_sparse_ && (kind == kMaxRel || kind == kMaxSymRel) && threshold > 0 &&
           threshold < kSparseQuotients;
  }

  // It also widens the run, if that is yet to be done.
  HWY_INLINE unsigned operator()(Run<Number>& run) {
    // Where the quick screen often cannot tell, it is left out for some runs.
    constexpr int kMostCredit = 24, kMissCost = 3, kRunsWithout = 64;
    credit_ += credit_ < 0;
    if (!has_quick_ || credit_ < 0) return Whole(run);
    const bool widens = widening_ != nullptr && !run.is_widened();
    const unsigned quick = widens ? (this->*widening_)(run) : Quick<void, void>(run);
    if (quick != kUnclear) {
      credit_ += credit_ < kMostCredit;
      return quick;
    }
    credit_ = credit_ < kMissCost ? -kRunsWithout : credit_ - kMissCost;
    return Whole(run);
  }

  // Returns the last run's number of mismatches, if the screen has counted them. It does not if an
  // element is too near its allowance to tell.
  std::optional<int64_t> mismatches() const { return mismatches_; }

 private:
  using Limits = std::numeric_limits<Number>;
  using Tag = hn::ScalableTag<Number>;
  using Numbers = hn::Vec<Tag>;
  using Words = hn::RebindToSigned<Tag>;
  static constexpr double kShrink = 1 - 4.0 * Limits::epsilon();
  static constexpr unsigned kUnclear = ~0U;
  static constexpr Number kGrow = 1 + 16 * Limits::epsilon();

  // Returns a finite Number that is not above `value`, nor subnormal, since those can be slow.
  static Number RoundDown(double value) {
    if (value < Limits::min()) return 0;
    const auto nearest = static_cast<Number>(std::min<double>(value, Limits::max()));
    using Bits = hwy::MakeUnsigned<Number>;
    return BitCast<Number>(BitCast<Bits>(nearest) - Bits{nearest > value});
  }

  static HWY_INLINE Numbers All(Number value) { return hn::Set(Tag(), value); }
  static HWY_INLINE bool AnyNegative(Numbers signs) {
    return !hn::AllFalse(Tag(), hn::IsNegative(signs));
  }

  // This says how a screen learns of mismatches. While there is none, one would be a new `worst`.
  enum class Over : uint8_t { kImplied, kAsked, kCounted };

  // Both screens find this much. In `worst` and `over`, and in the others that they keep, a lane is
  // negative if a limit was exceeded. One fused step gets that sign right.
  template <Over kOver>
  struct Findings {
    // As integers, sizes keep their order, and infinity and NaN are above them all.
    hn::Vec<Words> largest, count;
    Numbers worst, over;

    HWY_INLINE Findings()
        : largest(hn::Zero(Words())), count(largest), worst(All(0)), over(worst) {}

    HWY_INLINE void Add(Numbers size, Numbers allowance, Numbers worst_threshold) {
      largest = hn::Max(largest, hn::BitCast(Words(), size));
      worst = hn::Or(worst, hn::MulSub(worst_threshold, allowance, size));
      const Numbers slack = hn::Sub(allowance, size);
      if constexpr (kOver == Over::kAsked) over = hn::Or(over, slack);
      if constexpr (kOver == Over::kCounted) {
        // Here `over` notes the elements that the true allowance may yet cover.
        count = hn::Sub(count, hn::BroadcastSignBit(hn::BitCast(Words(), slack)));
        over = hn::Or(over, hn::AndNot(hn::MulSub(All(kGrow), allowance, size), slack));
      }
    }

    HWY_INLINE Numbers size() const { return hn::BitCast(Tag(), largest); }
  };

  // Returns kMayMismatch or 0.
  template <Over kOver>
  HWY_INLINE unsigned NoteMismatches(const Findings<kOver>& found) {
    mismatches_ = std::nullopt;
    const bool has_over = AnyNegative(kOver == Over::kImplied ? found.worst : found.over);
    if (kOver != Over::kCounted) return has_over ? kMayMismatch : 0;
    if (!has_over) mismatches_ = hn::ReduceSum(Words(), found.count);
    return kMayMismatch;
  }

  // It holds the three relative errors to the least of their limits, in half the instructions.
  // It returns kUnclear if the whole screen must decide.
  template <Over kOver, class Reader>
  HWY_INLINE unsigned QuickFlags(const Reader run) {
    Findings<kOver> found;
    Numbers relative = All(0);
    const Numbers least_slope = All(least_slope_), slope = All(slope_), base = All(base_);
    const Numbers worst = All(thresholds_[kWorst]);
    HWY_UNROLL(2)
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(Tag())) {
      Numbers r, size;
      run.LoadNumbers(i, r, size);
      r = hn::Abs(r), size = hn::Abs(size);
      relative = hn::Or(relative, hn::MulSub(least_slope, r, size));
      found.Add(size, hn::MulAdd(slope, r, base), worst);
    }
    const auto abs = hn::Sub(hn::BitCast(Words(), All(thresholds_[kMaxAbs])), found.largest);
    if (AnyNegative(hn::Or3(hn::BitCast(Tag(), abs), relative, found.worst))) return kUnclear;
    return kOver == Over::kImplied ? 0 : NoteMismatches(found);
  }

  // The types are void unless it widens the run itself.
  template <class Actual, class Expected>
  HWY_NOINLINE unsigned Quick(Run<Number>& run) {
    const auto reader = [&]() HWY_ATTR {
      if constexpr (std::is_void_v<Actual>) {
        return run.Widen(), run.reader();
      } else {
        return typename Run<Number>::template Widening<Actual, Expected>(run);
      }
    }();
    if (is_within_tolerance_) return QuickFlags<Over::kImplied>(reader);
    return counts_ ? QuickFlags<Over::kCounted>(reader) : QuickFlags<Over::kAsked>(reader);
  }

  template <DType kType>
  void ChooseWidening() {
    if constexpr (HWY_NATIVE_FMA && !Run<Number>::kIsWide) {
      using T = Type<kType>;
      if (plan_.types.of[kActual] != kType) return;
      if (plan_.types.of[kExpected] == kType) widening_ = &Screen::Quick<T, T>;
      if (plan_.types.of[kExpected] == DType::kF32)
        widening_ = &Screen::Quick<T, Type<DType::kF32>>;
    }
  }

  HWY_NOINLINE unsigned Whole(Run<Number>& whole) {
    whole.Widen();
    const auto run = whole.reader();
    if (!is_plain_) return Flags<false, Over::kAsked>(run);
    if (is_within_tolerance_) return Flags<true, Over::kImplied>(run);
    return counts_ ? Flags<true, Over::kCounted>(run) : Flags<true, Over::kAsked>(run);
  }

  template <bool kIsPlain, Over kOver>
  HWY_INLINE unsigned Flags(const typename Run<Number>::Reader run) {
    Findings<kOver> found;
    Numbers rel = All(0), sym = rel, ulp = rel;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(Tag())) {
      const Numbers x = hn::Abs(run.Load(kActual, i)), r = hn::Abs(run.Load(kExpected, i));
      const Numbers size = hn::Abs(run.Difference(i));
      const Numbers power = hn::Max(hn::And(r, All(exponent_bits_)), All(ulp_floor_));
      Numbers allowance =
          hn::MulAdd(All(slope_), !kIsPlain && plan_.tolerance.per_ulp ? power : r, All(base_));
      if (!kIsPlain) allowance = hn::Max(allowance, All(floor_));
      rel = hn::Or(rel, hn::MulSub(All(thresholds_[kMaxRel]), r, size));
      sym = hn::Or(sym, hn::MulSub(All(thresholds_[kMaxSymRel]), hn::Max(x, r), size));
      ulp = hn::Or(ulp, hn::MulSub(All(thresholds_[kMaxUlp]), power, size));
      found.Add(size, allowance, All(thresholds_[kWorst]));
    }
    mismatches_ = std::nullopt;
    // After an overflow, the signs mean nothing.
    if (!hn::AllTrue(Tag(), hn::IsFinite(found.size()))) return enabled_;
    if (!HWY_NATIVE_FMA) return enabled_ & ~kMayBeNonFinite;
    const Numbers abs = hn::Sub(All(thresholds_[kMaxAbs]), found.size());
    const unsigned over = NoteMismatches(found);
    if (!AnyNegative(hn::Or3(hn::Or3(abs, rel, sym), ulp, found.worst))) return over;
    const auto any = AnyNegative;
    return enabled_ & (any(abs) << kMaxAbs | any(rel) << kMaxRel | any(sym) << kMaxSymRel |
                       any(ulp) << kMaxUlp | any(found.worst) << kWorst | over);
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
  bool counts_ = false;  // If so, kGrow times the allowance is never too small.
  bool has_quick_ = false;
  Number least_slope_ = 0;
  unsigned (Screen::*widening_)(Run<Number>&) = nullptr;
  int credit_ = 0;
  std::optional<int64_t> mismatches_;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
