#include "kernels/cpu/scan.h"

#include <algorithm>
#include <optional>

#include "kernels/cpu/targets.h"
#include "kernels/reduce/slice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/bytes-inl.h"
#include "kernels/cpu/e4m3-inl.h"
#include "kernels/cpu/mask-inl.h"
#include "kernels/cpu/non_finite-inl.h"
#include "kernels/cpu/screen-inl.h"
#include "kernels/cpu/sums-inl.h"
#include "kernels/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

// Memory is prefetched this far ahead of the sums.
constexpr int kPrefetchBytes = 4 << 10;
// When this many of a slice's runs have raised an extremum, its errors may be rising.
constexpr int kRaisesBeforeLookingAhead = 3;

// Takes a slice one run at a time. Each run is screened and summed, and goes through the other
// loops, from the cache, only if the screen asks for them.
template <class Number>
class SliceScanner {
 public:
  SliceScanner(const Span& slice, const Thresholds& thresholds)
      : run_(slice.tally->plan().types),
        denominators_(slice.tally->plan()),
        screen_(slice.tally->plan(), thresholds),
        thresholds_(thresholds),
        slice_(slice),
        plan_(slice.tally->plan()),
        has_bound_(plan_.test == ElementTest::kDotProduct),
        drop_ties_(plan_.types.of[kActual] != DType::kF64 &&
                   plan_.types.of[kExpected] != DType::kF64 && !has_bound_),
        masker_(plan_) {
    for (int role = 0; role < plan_.types.count; ++role) {
      element_bytes_[role] = SizeBytes(plan_.types.of[role]);
    }
  }

  SliceResult Scan() {
    if constexpr (!Run<Number>::kIsWide) {
      if (ByteLoop::Takes(plan_)) return ScanBytes<ByteLoop>();
      if (E4m3Loop::Takes(plan_)) return ScanBytes<E4m3Loop>();
    }
    return ScanTiles(slice_, partial_, [this](int64_t start) HWY_ATTR {
      const RunMask mismatch_runs = ScanTile(start);
      if (sums_.AddTo(partial_)) return mismatch_runs;
      const Partial found = partial_;
      ScanTile(start);
      partial_ = found;
      sums_.AddTo(partial_);
      return mismatch_runs;
    });
  }

 private:
  // Only the runs that the loop flags are decoded.
  template <class Loop>
  HWY_NOINLINE SliceResult ScanBytes() {
    Loop loop(plan_, thresholds_);
    return ScanTiles(slice_, partial_, [&](int64_t tile) HWY_ATTR {
      loop.Clear();
      const RunMask mismatch_runs = ForEachRun(tile, [&](int64_t start) HWY_ATTR -> int64_t {
        const bool lacks_finite = partial_.extrema[kMaxAbs].value < 0;
        const bool is_located = lacks_finite || start + kRunElements > slice_.count;
        if (is_located) LocateRun(start);
        const auto bytes = [&](Role side) {
          return is_located ? data_[side] : slice_.data[side] + start;
        };
        const ByteFindings findings = loop.Add(bytes(kActual), bytes(kExpected));
        if (!findings.may_raise) {
          if (lacks_finite) partial_.extrema.fill({0, ElementAt(0)});
          return findings.mismatches;
        }
        const Thresholds before = thresholds_;
        const int64_t mismatches = ScanRun<false>(SelectRun(start));
        if (thresholds_ != before) loop.SetThresholds(thresholds_);
        return mismatches;
      });
      loop.AddTo(partial_);
      return mismatch_runs;
    });
  }

  HWY_NOINLINE RunMask ScanTile(int64_t tile) {
    sums_.Clear();
    if (!plan_.is_masked) {
      return ForEachRun(tile, [this](int64_t start) HWY_ATTR { return ScanRun(SelectRun(start)); });
    }
    return ForEachRun(tile, [this](int64_t start) HWY_ATTR {
      const std::optional<PrefetchTarget> ahead = SelectMaskedRun(start);
      return ahead ? ScanRun(*ahead) : 0;
    });
  }

  // Begins the tile at `start`. scan_run(start) returns a run's number of mismatches.
  template <class ScanOneRun>
  HWY_INLINE RunMask ForEachRun(int64_t start, const ScanOneRun& scan_run) {
    static_cast<PartialSums&>(partial_) = {};
    RunMask mismatch_runs = 0;
    const int64_t end = std::min(start + kTileElements, slice_.count);
    for (RunMask run = 1; start < end; start += kRunElements, run <<= 1) {
      const int64_t mismatches = scan_run(start);
      partial_.counts[kMismatches] += mismatches;
      if (mismatches > 0) mismatch_runs |= run;
    }
    return mismatch_runs;
  }

  // The slice's last run is copied, and padded with zeros.
  HWY_INLINE PrefetchTarget LocateRun(int64_t start) {
    first_ = slice_.first + start;
    count_ = static_cast<int>(std::min<int64_t>(kRunElements, slice_.count - start));
    PrefetchTarget ahead{{}, element_bytes_};
    for (int role = 0; role < kLoopRoles; ++role) {
      const ptrdiff_t size = element_bytes_[role];
      data_[role] = slice_.data[role] + start * size;
      ahead.data[role] = size > 0 ? data_[role] + kPrefetchBytes : ahead.data[kActual];
      if (HWY_UNLIKELY(count_ < kRunElements)) {
        std::byte* end = std::copy_n(data_[role], count_ * size, padded_[role].data());
        std::fill_n(end, (kRunElements - count_) * size, std::byte{0});
        data_[role] = padded_[role].data();
      }
    }
    return ahead;
  }

  HWY_INLINE PrefetchTarget SelectRun(int64_t start) {
    const PrefetchTarget ahead = LocateRun(start);
    run_.Select(data_);
    return ahead;
  }

  // Returns the run's number of mismatches.
  template <bool kSums = true>
  HWY_INLINE int64_t ScanRun(const PrefetchTarget& ahead) {
    if (partial_.extrema[kMaxAbs].value < 0) OfferFirstFinite();
    int64_t mismatches = 0;
    // Non-finite values cluster, so the next few runs after one are cleared before screening.
    unsigned flags = runs_to_clear_ > 0 ? kMayBeNonFinite : screen_(run_);
    if ((flags & kMayBeNonFinite) != 0) {
      mismatches = ClearNonFinite();
      flags = screen_(run_);
    }
    if constexpr (kSums) sums_.Add(run_.reader(), ahead);
    if ((flags & (kMayMismatch - 1)) != 0) flags = RaiseExtrema(flags);

    if constexpr (Run<Number>::kIsWide) {
      if (has_bound_) return mismatches + JudgeDotProducts();
    }
    if (plan_.test == ElementTest::kBits) {
      const int64_t different = VisitType(plan_.types.of[kActual], [](auto t) {
        return &CountDifferent<typename decltype(t)::Bits>;
      })(data_);
      return different > 0 && plan_.is_masked ? CountUnmaskedDifferent() : different;
    }
    if ((flags & kMayMismatch) == 0) return mismatches;
    const std::optional<int64_t> counted = screen_.mismatches();
    return mismatches + (counted ? *counted : CountMismatches());
  }

  Element ElementAt(int position) const {
    return LoadElement(plan_.types, data_, first_, position);
  }

  bool IsMaskedAt(int i) const {
    return plan_.is_masked && IsMasked(plan_, slice_.data, first_ - slice_.first + i,
                                       Decode(plan_.types, ElementAt(i)));
  }

  // Calls SelectRun and zeroes the masked pairs. A run that is all masked is not read.
  HWY_INLINE std::optional<PrefetchTarget> SelectMaskedRun(int64_t start) {
    const auto count = static_cast<int>(std::min<int64_t>(kRunElements, slice_.count - start));
    if (!masker_.Select(slice_.data[kMask], start, count)) {
      partial_.counts[kMasked] += count;
      return std::nullopt;
    }
    const PrefetchTarget ahead = SelectRun(start);
    run_.Widen();
    const int masked = masker_.Apply([this](const auto& keep) HWY_ATTR { run_.ClearAllBut(keep); });
    partial_.counts[kMasked] += masked;
    return masked < count ? std::optional(ahead) : std::nullopt;
  }

  HWY_NOINLINE int64_t CountUnmaskedDifferent() const {
    int64_t different = 0;
    for (int i = 0; i < count_; ++i) {
      const Element element = ElementAt(i);
      different += element.bits[kActual] != element.bits[kExpected] && !IsMaskedAt(i);
    }
    return different;
  }

  // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
  void OfferFirstFinite() {
    run_.Widen();
    for (int i = 0; i < count_; ++i) {
      if (!IsFinite(run_.At(i)) || IsMaskedAt(i)) continue;
      partial_.extrema.fill({0, ElementAt(i)});
      return;
    }
  }

  // Returns how many of the non-finite pairs mismatch.
  HWY_NOINLINE int64_t ClearNonFinite() {
    run_.Widen();
    const int64_t found = partial_.counts[kNonFinite],
                  before = partial_.counts[kNonFiniteMismatches];
    if (plan_.test == ElementTest::kTolerance) {
      ClearInBulk(plan_, run_, partial_);
    } else {
      const auto values = [&](int i) {
        return plan_.test == ElementTest::kBits ? Decode(plan_.types, ElementAt(i)) : run_.At(i);
      };
      ClearOneByOne(plan_, run_, values, partial_);
    }
    runs_to_clear_ = partial_.counts[kNonFinite] > found ? 3 : runs_to_clear_ - 1;
    return partial_.counts[kNonFiniteMismatches] - before;
  }

  HWY_NOINLINE int64_t CountMismatches() {
    int64_t mismatches = 0;
    if (!IsScreened(plan_.test)) {
      ForEachOverTolerance(run_, denominators_, [&](int /*i*/, Mask over) HWY_ATTR {
        mismatches += static_cast<int64_t>(hn::CountTrue(kDoubles, over));
      });
      return mismatches;
    }
    double terms = 0;
    ForEachOverTolerance(run_, denominators_, [&](int i, Mask over) HWY_ATTR {
      ForEachLane(kDoubles, over, i, [&](int at) {
        const Judgement judgement = JudgeWithoutBound(plan_, run_.At(at));
        mismatches += judgement.mismatch;
        terms += judgement.term;
      });
    });
    partial_.sums[kSumTerm] += terms;
    return mismatches;
  }

  HWY_NOINLINE int64_t JudgeDotProducts() {
    DotProductSums swept;
    SweepDotProduct(plan_.dot_product, run_, swept);
    sums_.of[kSumTerm] = hn::Add(sums_.of[kSumTerm], swept.sum);
    sums_.of[kSumTermSquared] = hn::Add(sums_.of[kSumTermSquared], swept.sum_of_squares);
    partial_.counts[kUnchecked] += swept.unchecked;
    if (thresholds_[kWorst] < kInfinity) {
      Raise<kWorst>([&](int i, Vec& numerator, Vec& denominator) HWY_ATTR {
        numerator = LoadAt(swept.worst_numerator, i);
        denominator = Splat(plan_.dot_product.limit);
      });
    }
    return swept.mismatches;
  }

  // Returns the run's flags, which may have grown.
  HWY_NOINLINE unsigned RaiseExtrema(unsigned flags) {
    if (!RaiseFrom<0>(has_bound_ ? flags & ~(1U << kWorst) : flags)) return flags;
    if (++raises_ == kRaisesBeforeLookingAhead) LookAhead();
    return screen_.SetThresholds(thresholds_, attained_) ? RaiseExtrema(screen_(run_)) : flags;
  }

  template <int kKind>
  HWY_INLINE bool RaiseFrom(unsigned flags) {
    const auto reader = run_.reader();
    const auto fractions = [&](int i, Vec& numerator, Vec& denominator) HWY_ATTR {
      Vec x, r, d;
      reader.LoadDoubles(i, x, r, d);
      numerator = hn::Abs(d);
      denominator = denominators_.Of<kKind>(x, r);
    };
    bool raised = (flags >> kKind & 1) != 0 && Raise<kKind>(fractions);
    if constexpr (kKind + 1 < kExtremumCount) raised |= RaiseFrom<kKind + 1>(flags);
    return raised;
  }

  // Returns whether the threshold has risen, or has turned out to be attained.
  template <int kKind, class Fractions>
  HWY_INLINE bool Raise(const Fractions& fractions) {
    const double threshold = thresholds_[kKind];
    const bool seeks_tie = (attained_ >> kKind & 1) == 0 && screen_.CanDropTies(kKind, threshold);
    if (!seeks_tie && IsRounded(kKind) && threshold > 0 &&
        !MayExceed(fractions, threshold, drop_ties_)) {
      return false;
    }
    const Record record =
        FindRecord<kKind>(fractions, seeks_tie ? JustBelow(threshold) : threshold);
    if (record.position < 0) return false;
    attained_ |= 1U << kKind;
    if (record.value == threshold) return true;
    partial_.extrema[kKind] = {record.value, ElementAt(record.position)};
    thresholds_[kKind] = record.value;
    return true;
  }

  // Where errors keep rising, every run would set a record. Seeding from the last run avoids that.
  HWY_NOINLINE void LookAhead() {
    const int64_t skipped = slice_.count - kRunElements;
    if (slice_.first + skipped < first_ + kTileElements) return;
    const Span last = PartOf(slice_, skipped, kRunElements);
    const Partial later = SliceScanner(last, thresholds_).Scan().partial;
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      thresholds_[kind] = std::max(thresholds_[kind], JustBelow(later.extrema[kind].value));
    }
    attained_ = 0;
  }

  Run<Number> run_;
  const Denominators denominators_;
  // These two hold the tile's results so far.
  std::conditional_t<Run<Number>::kIsWide, LaneSums, FloatSums> sums_;
  Partial partial_;

  Screen<Number> screen_;
  Thresholds thresholds_;
  const Span& slice_;
  const Plan& plan_;
  std::array<ptrdiff_t, kLoopRoles> element_bytes_{};
  unsigned attained_ = 0;  // Each threshold that some element equals has its bit here.
  int raises_ = 0;
  int runs_to_clear_ = 0;

  // These describe the current run.
  ByRole<const std::byte*> data_{};
  std::array<std::array<std::byte, kRunElements * sizeof(Number)>, kLoopRoles> padded_;
  int64_t first_ = 0;
  int count_ = 0;

  const bool has_bound_;
  const bool drop_ties_;
  RunMasker<Number> masker_;
};

}  // namespace

SliceResult Scan(const Span& slice, const Thresholds& thresholds) {
  const OperandTypes& types = slice.tally->plan().types;
  return types.count <= kBound && FitsFloat(types.of[kActual]) && FitsFloat(types.of[kExpected])
             ? SliceScanner<float>(slice, thresholds).Scan()
             : SliceScanner<double>(slice, thresholds).Scan();
}

const char* Name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(Scan);
HWY_EXPORT(Name);

SliceResult ScanSlice(const Span& slice, const Thresholds& thresholds) {
  return HWY_DYNAMIC_DISPATCH(Scan)(slice, thresholds);
}

const char* InstructionSet() { return HWY_DYNAMIC_DISPATCH(Name)(); }

}  // namespace tensorcmp::cpu
#endif
