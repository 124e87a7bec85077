// This is the CPU's general loop. Vector code keeps the sums and finds the elements that need a
// closer look, and kernels/rules/general.h judges those.
#include <algorithm>
#include <optional>

#include "kernels/cpu/scan.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/general_scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/quantized-inl.h"
#include "kernels/cpu/sums-inl.h"
#include "kernels/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

class GeneralScanner {
 public:
  GeneralScanner(const Span& slice, const Thresholds& thresholds)
      : run_(slice), thresholds_(thresholds), slice_(slice), plan_(slice.tally->plan()) {
    if (HWY_NATIVE_FMA && QuantizedRun::Takes(plan_)) quantized_.emplace(slice);
  }

  SliceResult Scan() {
    return ScanTiles(slice_, partial_, [this](int64_t start) HWY_ATTR { return ScanTile(start); });
  }

 private:
  RunMask ScanTile(int64_t start) {
    // The largest steps carry over to the slice's later tiles, which saves searching them.
    static_cast<PartialSums&>(partial_) = {.steps = partial_.steps};
    sums_.Clear();
    RunMask mismatch_runs = 0;
    const int64_t end = std::min(start + kTileElements, slice_.count);
    for (RunMask run = 1; start < end; start += kRunElements, run <<= 1) {
      if (quantized_ && AddQuantized(start)) continue;
      const int64_t before = partial_.counts[kMismatches];
      ScanRun(start, static_cast<int>(std::min<int64_t>(kRunElements, end - start)));
      if (partial_.counts[kMismatches] > before) mismatch_runs |= run;
    }
    sums_.AddTo(partial_);
    return mismatch_runs;
  }

  // Adds a run that needs nothing but its sums, to the same bits as ScanRun would. For any other
  // run it returns false, and adds nothing.
  HWY_INLINE bool AddQuantized(int64_t start) {
    if (!quantized_->Fill(start)) return false;
    // No symmetric error is above the relative one. Values that become 0 soon make both limits 1.
    const double rel = thresholds_[kMaxRel];
    const bool is_usual = thresholds_[kMaxSymRel] >= rel && rel < kInfinity;
    return is_usual ? AddFilled<true>(start) : AddFilled<false>(start);
  }

  template <bool kRelSuffices>
  HWY_NOINLINE bool AddFilled(int64_t start) {
    const QuantizedRun& run = *quantized_;
    constexpr double kShrink = 1 - 0x1p-50;
    const Tolerance& t = plan_.tolerance;
    const double worst = std::min(thresholds_[kWorst], 1.0) * kShrink;
    const Vec slope = Splat(t.floor > 0 ? 0 : worst * t.slope);
    const Vec rel_limit = Splat(thresholds_[kMaxRel]);
    const Vec sym_limit = Splat(std::min(thresholds_[kMaxSymRel], 2.0));
    // A swallowed value has a large relative error.
    const bool may_swallow = thresholds_[kMaxRel] * kValuePerLoss >= kShrink;
    const void *stored = run.stored(), *expected = run.expected();
    LaneSums sums;
    sums.CopyAdded(sums_);
    Vec squared_steps = sums_.of[kSumTermSquared], signs = hn::Zero(kDoubles), rel_signs = signs;
    for (int first = 0, size = run.block_elements(); first < kRunElements; first += size) {
      const QuantizedRun::Block block = run.BlockAt(first);
      const double step = std::abs(block.scale);
      if (step > partial_.steps.resolved || (may_swallow && step > partial_.steps.swallowing))
        return false;
      const Vec scale = Splat(block.scale), zero_point = Splat(block.zero_point);
      const Vec base = Splat(worst * std::max(t.base, t.floor) * (t.per_step ? step : 1));
      const Vec largest =
          Splat(std::min(thresholds_[kMaxAbs], thresholds_[kMaxUlp] * step * kShrink));
      for (int i = first; i < first + size; i += kLanes) {
        const Vec units = hn::PromoteTo(kDoubles, LoadLanes<float>(kDoubles, stored, i));
        const Vec r = hn::PromoteTo(kDoubles, LoadLanes<float>(kDoubles, expected, i));
        const Vec x = hn::Mul(hn::Sub(units, zero_point), scale), d = hn::Sub(x, r);
        sums.Add<false>(x, r, d);
        squared_steps = hn::MulAdd(scale, scale, squared_steps);
        const Vec limit = hn::Min(hn::MulAdd(slope, hn::Abs(r), base), largest);
        const Vec rel = hn::MulSub(rel_limit, hn::Abs(r), hn::Abs(d));
        if constexpr (kRelSuffices) {
          signs = hn::Or3(signs, hn::Sub(limit, hn::Abs(d)), rel);
        } else {
          signs = hn::Or3(signs, hn::Sub(limit, hn::Abs(d)),
                          hn::MulSub(sym_limit, hn::Max(hn::Abs(x), hn::Abs(r)), hn::Abs(d)));
          rel_signs = hn::Or(rel_signs, rel);
        }
      }
    }
    if (thresholds_[kMaxRel] < kInfinity) signs = hn::Or(signs, rel_signs);
    if (!hn::AllFalse(kDoubles, hn::IsNegative(signs)) ||
        !hn::AllTrue(kDoubles, hn::IsFinite(sums.of[kSumAbsD]))) {
      return false;
    }
    sums_.CopyAdded(sums);
    sums_.of[kSumTermSquared] = squared_steps;
    start_ = start;
    if (partial_.extrema[kMaxAbs].value < 0) partial_.extrema.fill({0, ElementAt(0)});
    return true;
  }

  void ScanRun(int64_t start, int count) {
    start_ = start;
    run_.Fill(start, count);
    const int masked = plan_.is_masked ? run_.ReplaceMasked(start, count, 0) : 0;
    partial_.counts[kMasked] += masked;
    if (masked == count) return;
    // Thresholds start at 0, so where nothing exceeds that, the first finite pair is the extremum.
    for (int i = 0; i < count && partial_.extrema[kMaxAbs].value < 0; ++i) {
      const Element element = ElementAt(i);
      const Values v = DecodeGeneral(plan_, element).whole;
      if (IsFinite(v) && !IsMasked(plan_, slice_.data, start + i, v)) {
        partial_.extrema.fill({0, element});
      }
    }
    ClearNonFinite();
    for (int part = 0; part < run_.part_count(); ++part) AddSums(run_.parts[part]);
    if (plan_.general.is_complex) return Judge<true, false>();
    plan_.types.is_scaled() ? Judge<false, true>() : Judge<false, false>();
    if (plan_.test == ElementTest::kTosa) JudgeByTosa(count);
  }

  // The plan's tolerance lets everything through, so Judge has left the mismatches and the worst.
  HWY_NOINLINE void JudgeByTosa(int count) {
    const GeneralRun::Part& real = run_.parts[0];
    GeneralRun::Numbers bounds{};
    if (plan_.types.Has(kBound)) run_.ReadBounds(start_, count, bounds);
    for (int i = 0; i < count; ++i) {
      const Values v{real.sides[kActual][i], real.sides[kExpected][i], real.d[i], bounds[i]};
      const TosaJudgement judgement = JudgeTosa(plan_.tosa, v);
      const bool is_worst = judgement.share > thresholds_[kWorst];
      if (!judgement.mismatch && !is_worst) continue;
      if (v.x == 0 && v.r == 0 && WasCleared(i)) continue;
      partial_.counts[kMismatches] += judgement.mismatch;
      if (is_worst) Record(kWorst, judgement.share, i);
    }
  }

  bool WasCleared(int i) const {
    const Values v = DecodeGeneral(plan_, ElementAt(i)).whole;
    return !IsFinite(v) || IsMasked(plan_, slice_.data, start_ + i, v);
  }

  Element ElementAt(int i) const {
    return LoadGeneral(plan_, slice_.data, slice_.first, start_ + i);
  }

  void ClearNonFinite() {
    for (int part = 0; part < run_.part_count(); ++part) {
      const auto& [x, r] = run_.parts[part].sides;
      for (int i = 0; i < kRunElements; i += kLanes) {
        const Mask finite =
            hn::And(hn::IsFinite(LoadAt(x.data(), i)), hn::IsFinite(LoadAt(r.data(), i)));
        if (HWY_LIKELY(hn::AllTrue(kDoubles, finite))) continue;
        ForEachLane(kDoubles, hn::Not(finite), i, [this](int at) HWY_ATTR { RemoveNonFinite(at); });
      }
    }
  }

  HWY_NOINLINE void RemoveNonFinite(int i) {
    const GeneralValues g = DecodeGeneral(plan_, ElementAt(i));
    const Judgement judgement = JudgeGeneral(plan_, g);
    CountNonFinite(g.whole, judgement, [&](Count count) { ++partial_.counts[count]; });
    partial_.counts[kMismatches] += judgement.mismatch;
    run_.Clear(i);
  }

  void AddSums(const GeneralRun::Part& part) {
    LaneSums sums;
    sums.CopyAdded(sums_);
    for (int i = 0; i < kRunElements; i += kLanes) {
      sums.Add(LoadAt(part.sides[kActual].data(), i), LoadAt(part.sides[kExpected].data(), i),
               LoadAt(part.d.data(), i));
    }
    sums_.CopyAdded(sums);
  }

  // The result has its sign set where numerator / denominator may exceed the threshold.
  HWY_INLINE Vec Margin(int kind, Vec numerator, Vec denominator) const {
    const Vec limit = Splat(thresholds_[kind]);
    // Exact data would otherwise look suspect wherever infinity meets zero.
    if (thresholds_[kind] == kInfinity) return limit;
    if (HWY_NATIVE_FMA) return hn::MulSub(limit, denominator, numerator);
    return hn::VecFromMask(kDoubles, hn::Gt(hn::Div(numerator, denominator), limit));
  }

  template <bool kIsComplex, bool kIsScaled>
  void Judge() {
    const Denominators denominators(plan_);
    const bool per_step = plan_.tolerance.per_step;
    const ElementTest test = plan_.test;
    const auto& [real, imaginary] = run_.parts;
    Vec squared_steps = sums_.of[kSumTermSquared], resolved_step = hn::Zero(kDoubles);
    size_t mismatches = 0;
    for (int i = 0; i < kRunElements; i += kLanes) {
      Vec x = LoadAt(real.sides[kActual].data(), i), r = LoadAt(real.sides[kExpected].data(), i);
      Vec size = hn::Abs(LoadAt(real.d.data(), i)), other_bits = hn::Xor(x, r);
      if constexpr (kIsComplex) {
        const Vec x_part = LoadAt(imaginary.sides[kActual].data(), i);
        const Vec r_part = LoadAt(imaginary.sides[kExpected].data(), i);
        other_bits = hn::Or(other_bits, hn::Xor(x_part, r_part));
        x = hn::Min(VectorModulus(x, x_part), Splat(kLargest));
        r = hn::Min(VectorModulus(r, r_part), Splat(kLargest));
        size = VectorModulus(size, LoadAt(imaginary.d.data(), i));
      }
      Vec unit = denominators.Of<kMaxUlp>(x, r), allowance = denominators.Of<kWorst>(x, r);
      if constexpr (kIsScaled) {
        unit = LoadAt(run_.steps.data(), i);
        squared_steps = hn::MulAdd(unit, unit, squared_steps);
        const Mask is_resolved = hn::Ge(hn::Abs(r), hn::Mul(Splat(kResolvedSteps), unit));
        resolved_step = hn::Max(resolved_step, hn::IfThenElseZero(is_resolved, unit));
        // Few elements get past this, once a tile has met its largest step.
        const Mask is_larger = hn::Gt(unit, Splat(partial_.steps.swallowing));
        const Mask is_lost = hn::And(hn::Gt(hn::Mul(Splat(kValuePerLoss), size), hn::Abs(r)),
                                     hn::Ne(r, hn::Zero(kDoubles)));
        const Mask swallows = hn::AndNot(is_resolved, hn::And(is_larger, is_lost));
        if (HWY_UNLIKELY(!hn::AllFalse(kDoubles, swallows))) {
          ForEachLane(kDoubles, swallows, i, [this](int at) HWY_ATTR { RecordSwallowed(at); });
        }
        if (per_step) {
          allowance = hn::Max(
              hn::Add(hn::Mul(denominators.base, unit), hn::Mul(denominators.slope, hn::Abs(r))),
              hn::Mul(denominators.floor, unit));
        }
      }
      const std::array<Vec, kExtremumCount> each = {Splat(1), denominators.Of<kMaxRel>(x, r),
                                                    denominators.Of<kMaxSymRel>(x, r), unit,
                                                    allowance};
      Vec signs = hn::Zero(kDoubles);
      for (int kind = 0; kind < kExtremumCount; ++kind) {
        signs = hn::Or(signs, Margin(kind, size, each[kind]));
      }
      if (HWY_UNLIKELY(!hn::AllFalse(kDoubles, hn::IsNegative(signs)))) Raise(i, size, each);

      if (test == ElementTest::kBits) {
        const hn::RebindToUnsigned<Doubles> words;
        mismatches += hn::CountTrue(words, hn::Ne(hn::BitCast(words, other_bits), hn::Zero(words)));
      } else if (const Mask over = hn::Gt(size, allowance); test == ElementTest::kTolerance) {
        mismatches += hn::CountTrue(kDoubles, over);
      } else {
        ForEachLane(kDoubles, over, i, [this](int at) HWY_ATTR { JudgeScreened(at); });
      }
    }
    sums_.of[kSumTermSquared] = squared_steps;
    if constexpr (kIsScaled) {
      double& resolved = partial_.steps.resolved;
      resolved = std::max(resolved, hn::ReduceMax(kDoubles, resolved_step));
    }
    partial_.counts[kMismatches] += static_cast<int64_t>(mismatches);
  }

  HWY_INLINE void Raise(int i, Vec size, const std::array<Vec, kExtremumCount>& denominators) {
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      if (hn::AllFalse(kDoubles, hn::IsNegative(Margin(kind, size, denominators[kind])))) continue;
      const Vec quotient = hn::Div(size, denominators[kind]);
      const Mask above = hn::Gt(quotient, Splat(thresholds_[kind]));  // False for 0 / 0.
      if (hn::AllFalse(kDoubles, above)) continue;
      const double value = hn::ReduceMax(kDoubles, hn::IfThenElseZero(above, quotient));
      const size_t lane = hn::FindKnownFirstTrue(kDoubles, hn::Eq(quotient, Splat(value)));
      Record(kind, value, i + static_cast<int>(lane));
    }
  }

  HWY_NOINLINE void Record(int kind, double value, int i) {
    partial_.extrema[kind] = {value, ElementAt(i)};
    thresholds_[kind] = value;
  }

  HWY_NOINLINE void RecordSwallowed(int i) {
    partial_.steps = MergeSteps(partial_.steps, {0, run_.steps[i], slice_.first + start_ + i});
  }

  HWY_NOINLINE void JudgeScreened(int i) {
    const GeneralRun::Part& real = run_.parts[0];
    const Judgement judgement =
        JudgeWithoutBound(plan_, {real.sides[kActual][i], real.sides[kExpected][i], real.d[i]});
    partial_.counts[kMismatches] += judgement.mismatch;
    partial_.sums[kSumTerm] += judgement.term;
  }

  GeneralRun run_;
  std::optional<QuantizedRun> quantized_;
  // These two hold the tile's results so far.
  LaneSums sums_;
  Partial partial_;

  Thresholds thresholds_;
  const Span& slice_;
  const Plan& plan_;
  int64_t start_ = 0;  // The current run starts at this position in the slice.
};

}  // namespace

SliceResult ScanGeneral(const Span& slice, const Thresholds& thresholds) {
  return GeneralScanner(slice, thresholds).Scan();
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanGeneral);

SliceResult ScanGeneralSlice(const Span& slice, const Thresholds& thresholds) {
  return HWY_DYNAMIC_DISPATCH(ScanGeneral)(slice, thresholds);
}

}  // namespace tensorcmp::cpu
#endif
