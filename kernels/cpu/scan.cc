#include "kernels/cpu/scan.h"

#include <algorithm>

// These would add build time and no speed, or have vectors whose size is unknown when compiling.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "kernels/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

using RawSweep = void (*)(const ByRole<const std::byte*>&, const Limits&, Swept&);

// Takes a slice through the fast loop one run at a time, and decodes a run again, from the cache,
// only when it needs more: a non-finite pair, a screened rule or a new extremum.
class SliceScanner {
 public:
  explicit SliceScanner(const Span& slice)
      : limits_(slice.tally->plan()),
        slice_(slice),
        plan_(slice.tally->plan()),
        thresholds_(slice.tally->thresholds()),
        has_bound_(plan_.test == ElementTest::kDotProduct),
        drop_ties_(plan_.types.of[kActual] != DType::kF64 &&
                   plan_.types.of[kExpected] != DType::kF64 && !has_bound_) {
    for (int kind = 0; kind < kExtremumCount; ++kind) limits_.SetThreshold(kind, thresholds_[kind]);
    raw_sweep_ = ChooseLoop<RawSweep>(
        plan_.types, [](auto a, auto e) { return &SweepRaw<decltype(a), decltype(e)>; }, nullptr);
  }

  SliceResult Scan() {
    SliceResult result;
    PartialTree tree;
    for (int64_t tile = 0; tile * kTileElements < slice_.count; ++tile) {
      result.mismatch_runs[tile] = ScanTile(tile * kTileElements);
      tree.Add(1, partial_);
    }
    result.partial = tree.Total();
    return result;
  }

 private:
  RunMask ScanTile(int64_t start) {
    partial_ = {};
    std::ranges::fill(sums_, hn::Zero(kDoubles));
    x_bits_ = r_bits_ = hn::Zero(kDoubles);
    RunMask mismatch_runs = 0;
    const int64_t end = std::min(start + kTileElements, slice_.count);
    for (RunMask run = 1; start < end; start += kRunElements, run <<= 1) {
      SelectRun(start);
      const int64_t mismatches = ScanRun();
      partial_.counts[kMismatches] += mismatches;
      if (mismatches > 0) mismatch_runs |= run;
    }
    for (int i = 0; i < kSumCount; ++i) partial_.sums[i] += hn::ReduceSum(kDoubles, sums_[i]);
    partial_.counts[kActualNonZero] = !hn::AllTrue(kDoubles, hn::Eq(x_bits_, hn::Zero(kDoubles)));
    partial_.counts[kExpectedNonZero] = !hn::AllTrue(kDoubles, hn::Eq(r_bits_, hn::Zero(kDoubles)));
    return mismatch_runs;
  }

  // Points data_ at a whole run. The slice's last one is copied and padded with zeros.
  void SelectRun(int64_t start) {
    first_ = slice_.first + start;
    count_ = static_cast<int>(std::min<int64_t>(kRunElements, slice_.count - start));
    is_decoded_ = false;
    for (int role = 0; role < plan_.types.count; ++role) {
      const DType type = plan_.types.of[role];
      data_[role] = slice_.data[role] + SizeBytes(type, start);
      if (count_ < kRunElements) {
        padded_[role].fill({});
        std::copy_n(data_[role], SizeBytes(type, count_), padded_[role].data());
        data_[role] = padded_[role].data();
      } else if (start + int64_t{2} * kRunElements <= slice_.count) {
        const int64_t bytes = SizeBytes(type, kRunElements);
        for (int64_t i = 0; i < bytes; i += 64) hwy::Prefetch(data_[role] + bytes + i);
      }
    }
  }

  DecodedRun& Decoded() {
    if (!std::exchange(is_decoded_, true)) run_.Fill(plan_.types, data_);
    return run_;
  }

  // Returns the run's number of mismatches.
  int64_t ScanRun() {
    if (partial_.extrema[kMaxAbs].value < 0) OfferFirstFinite();
    Swept swept;
    bool is_swept = false;
    // Non-finite values come in company, so after one run with some the next is not tried raw.
    if (raw_sweep_ != nullptr && !has_bound_ && !had_non_finite_) {
      raw_sweep_(data_, limits_, swept);
      is_swept = hn::AllTrue(kDoubles, hn::IsFinite(swept.sums[kSumAbsD]));
    }
    int64_t mismatches = 0;
    if (!is_swept) {
      mismatches = ClearNonFinite();
      SweepDecoded(run_, limits_, swept);
    }
    for (int i = 0; i < kSumTerm; ++i) sums_[i] = hn::Add(sums_[i], swept.sums[i]);
    x_bits_ = hn::Or(x_bits_, swept.x_bits);
    r_bits_ = hn::Or(r_bits_, swept.r_bits);
    if (swept.may_raise) RaiseExtrema();

    if (has_bound_) return mismatches + JudgeDotProducts();
    if (plan_.test == ElementTest::kBits) {
      return VisitType(plan_.types.of[kActual],
                       [](auto t) { return &CountDifferent<typename decltype(t)::Bits>; })(data_);
    }
    return mismatches + (IsScreened(plan_.test) && swept.over > 0 ? JudgeScreened() : swept.over);
  }

  Element ElementAt(int position) const {
    return LoadElement(plan_.types, data_, first_, position);
  }

  // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
  void OfferFirstFinite() {
    for (int i = 0; i < count_; ++i) {
      const Element element = ElementAt(i);
      if (!IsFinite(Decode(plan_.types, element))) continue;
      partial_.extrema.fill({0, element});
      return;
    }
  }

  // Decodes the run, counts and zeroes its non-finite pairs, and returns how many mismatch.
  int64_t ClearNonFinite() {
    DecodedRun& run = Decoded();
    const int64_t before = partial_.counts[kNonFiniteMismatches];
    had_non_finite_ = false;
    for (int i = 0; i < kRunElements; i += kLanes) {
      ForEachLane(hn::Not(hn::IsFinite(LoadAt(run.d, i))), i, [&](int at) {
        Values v = run.At(at, has_bound_);
        if (IsFinite(v)) return;  // Only the difference overflowed.
        if (plan_.test == ElementTest::kBits) v = Decode(plan_.types, ElementAt(at));
        CountNonFinite(v, Judge(plan_, v), [&](Count count) { ++partial_.counts[count]; });
        run.Clear(at);
        had_non_finite_ = true;
      });
    }
    return partial_.counts[kNonFiniteMismatches] - before;
  }

  int64_t JudgeScreened() {
    const DecodedRun& run = Decoded();
    int64_t mismatches = 0;
    double terms = 0;
    for (int i = 0; i < kRunElements; i += kLanes) {
      const Vec allowance = limits_.Bottom<kWorst>(LoadAt(run.x, i), LoadAt(run.r, i));
      ForEachLane(hn::Gt(hn::Abs(LoadAt(run.d, i)), allowance), i, [&](int at) {
        const Judgement judgement = JudgeWithoutBound(plan_, run.At(at, false));
        mismatches += judgement.mismatch;
        terms += judgement.term;
      });
    }
    partial_.sums[kSumTerm] += terms;
    return mismatches;
  }

  int64_t JudgeDotProducts() {
    DotProductSwept swept;
    SweepDotProduct(plan_.dot_product, run_, swept);
    sums_[kSumTerm] = hn::Add(sums_[kSumTerm], swept.sum);
    sums_[kSumTermSquared] = hn::Add(sums_[kSumTermSquared], swept.sum_of_squares);
    partial_.counts[kUnchecked] += swept.unchecked;
    Raise<kWorst>([&](int i, Vec& top, Vec& bottom) HWY_ATTR {
      top = LoadAt(swept.worst_top, i);
      bottom = Splat(plan_.dot_product.limit);
    });
    return swept.mismatches;
  }

  template <int kKind = 0>
  void RaiseExtrema() {
    const DecodedRun& run = Decoded();
    if (kKind == kWorst && has_bound_) return;
    Raise<kKind>([&](int i, Vec& top, Vec& bottom) HWY_ATTR {
      top = hn::Abs(LoadAt(run.d, i));
      bottom = limits_.Bottom<kKind>(LoadAt(run.x, i), LoadAt(run.r, i));
    });
    if constexpr (kKind + 1 < kExtremumCount) RaiseExtrema<kKind + 1>();
  }

  template <int kKind, class Fractions>
  void Raise(const Fractions& fractions) {
    if (thresholds_[kKind] == kInfinity) return;
    const Record record = FindRecord<kKind>(fractions, limits_, thresholds_[kKind], drop_ties_);
    if (record.position < 0) return;
    partial_.extrema[kKind] = {record.value, ElementAt(record.position)};
    thresholds_[kKind] = record.value;
    limits_.SetThreshold(kKind, record.value);
  }

  DecodedRun run_;
  Limits limits_;
  // The tile's results so far.
  Vec sums_[kSumCount];
  Vec x_bits_, r_bits_;
  Partial partial_;

  const Span& slice_;
  const Plan& plan_;
  Thresholds thresholds_;
  RawSweep raw_sweep_;  // Null unless the pairing is tuned.

  // The current run.
  ByRole<const std::byte*> data_{};
  ByRole<std::array<std::byte, kRunElements * sizeof(double)>> padded_;
  int64_t first_ = 0;
  int count_ = 0;
  bool is_decoded_ = false;
  bool had_non_finite_ = false;

  const bool has_bound_;
  const bool drop_ties_;
};

}  // namespace

SliceResult Scan(const Span& slice) { return SliceScanner(slice).Scan(); }
const char* Name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(Scan);
HWY_EXPORT(Name);

SliceResult ScanSlice(const Span& slice) { return HWY_DYNAMIC_DISPATCH(Scan)(slice); }
const char* InstructionSet() { return HWY_DYNAMIC_DISPATCH(Name)(); }

}  // namespace tensorcmp::cpu
#endif
