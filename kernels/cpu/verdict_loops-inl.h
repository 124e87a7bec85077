// These loops return true only if every element of a tile matches. Every rounding errs towards
// false.
#if defined(TENSORCMP_VERDICT_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_VERDICT_LOOPS_INL
#undef TENSORCMP_VERDICT_LOOPS_INL
#else
#define TENSORCMP_VERDICT_LOOPS_INL
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "kernels/cpu/quantized-inl.h"
#include "kernels/cpu/verdict_scan.h"
#include "kernels/reduce/verdict.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;

// Whole runs of plain types, with the distance at which each side is to be prefetched.
struct TilePart {
  const std::byte *actual, *expected;
  int count;
  std::array<ptrdiff_t, kSides.size()> ahead;
};

// Calls visit(part) for each row's whole runs, and for its rest padded with zeros.
template <class Visit>
HWY_INLINE void ForEachPart(const Rows& tile, const Visit& visit) {
  constexpr int64_t kAheadBytes = 4 << 10;
  const OperandTypes& types = tile.first.tally->plan().types;
  const auto count = static_cast<int>(tile.first.count), whole = count - count % kRunElements;
  std::array<ptrdiff_t, kSides.size()> ahead{kAheadBytes, kAheadBytes};
  for (const Role side : kSides) {
    if (tile.pitch[side] != 0)
      ahead[side] = ((kAheadBytes - 1) / types.Bytes(side, count) + 1) * tile.pitch[side];
  }
  std::byte padded[kSides.size()][kRunElements * sizeof(double)];
  for (int64_t row = 0; row < tile.count; ++row) {
    for (int start = 0; start < count; start = start == whole ? count : whole) {
      const auto locate = [&](Role side) -> const std::byte* {
        const std::byte* data = tile.first.data[side] + row * tile.pitch[side];
        if (start != whole) return data;
        data += types.Bytes(side, whole);
        std::byte* end = std::copy_n(data, types.Bytes(side, count - whole), padded[side]);
        std::fill(end, padded[side] + types.Bytes(side, kRunElements), std::byte{0});
        return padded[side];
      };
      visit(TilePart{locate(kActual), locate(kExpected), start == whole ? kRunElements : whole,
                     ahead});
    }
  }
}

// Calls visit(i) for each vector of D's lanes, and prefetches both operands.
template <int kActualBytes, int kExpectedBytes, class D, class Visit>
HWY_INLINE void ForEachVector(D tag, const TilePart& part, const Visit& visit) {
  constexpr int kLineElements = 64 / std::max(kActualBytes, kExpectedBytes);
  for (ptrdiff_t line = 0; line < part.count; line += kLineElements) {
    hwy::Prefetch(part.actual + line * kActualBytes + part.ahead[kActual]);
    hwy::Prefetch(part.expected + line * kExpectedBytes + part.ahead[kExpected]);
    HWY_UNROLL(4)
    for (int i = 0; i < kLineElements; i += hn::MaxLanes(tag)) visit(static_cast<int>(line) + i);
  }
}

// Two integers of one type match if they differ by no more than the allowance at 0.
template <class Integer>
bool ClearIntegers(const Plan& plan, const Rows& tile) {
  const hn::ScalableTag<Integer> tag;
  const hn::RebindToUnsigned<decltype(tag)> sizes;
  auto largest = hn::Zero(sizes);
  ForEachPart(tile, [&](const TilePart& part) HWY_ATTR {
    ForEachVector<sizeof(Integer), sizeof(Integer)>(tag, part, [&](int i) HWY_ATTR {
      const auto x = LoadLanes<Integer>(tag, part.actual, i),
                 r = LoadLanes<Integer>(tag, part.expected, i);
      largest = hn::Max(largest, hn::BitCast(sizes, hn::Sub(hn::Max(x, r), hn::Min(x, r))));
    });
  });
  return static_cast<double>(hn::ReduceMax(sizes, largest)) <=
         Allowance(plan.tolerance, plan.ulp, 0);
}

// Two narrow floats of one type match if few codes lie between them. With r normal, n codes are at
// most n * 2^-p of abs(r) while n <= 2^p, and at most 2n - 1 units in its last place.
template <class T>
bool ClearNarrowFloats(const Plan& plan, const Rows& tile) {
  using Code = std::make_signed_t<typename T::Bits>;
  constexpr int kBinade = 1 << T::kFractionBits;
  const Tolerance& t = plan.tolerance;
  const double codes = std::min<double>(t.per_ulp ? (t.slope + 1) / 2 : t.slope * kBinade, kBinade);
  const bool allows_least = Allowance(t, plan.ulp, 0) >= Ulp(plan.ulp, 0);
  const hn::ScalableTag<Code> tag;
  const auto set = [&](int value) HWY_ATTR { return hn::Set(tag, static_cast<Code>(value)); };
  const auto normal_limit = set(static_cast<int>(codes)), subnormal_limit = set(allows_least);
  auto top = hn::Zero(tag), signs = top;
  ForEachPart(tile, [&](const TilePart& part) HWY_ATTR {
    ForEachVector<T::kBytes, T::kBytes>(tag, part, [&](int i) HWY_ATTR {
      const auto x = LoadLanes<Code>(tag, part.actual, i),
                 r = LoadLanes<Code>(tag, part.expected, i);
      const auto x_size = hn::And(x, set(SmallFloat<T>::kMagnitudeBits));
      const auto r_size = hn::And(r, set(SmallFloat<T>::kMagnitudeBits));
      // The distance saturates, and its absolute value may stay negative. Both are flagged.
      const auto distance =
          hn::Abs(hn::SaturatedSub(hn::IfNegativeThenNegOrUndefIfZero(x, x_size),
                                   hn::IfNegativeThenNegOrUndefIfZero(r, r_size)));
      const auto limit =
          hn::IfThenElse(hn::Lt(r_size, set(kBinade)), subnormal_limit, normal_limit);
      signs = hn::Or(signs, hn::Sub(limit, distance));
      top = hn::Max(top, hn::Max(x_size, r_size));
    });
  });
  return hn::AllFalse(
      tag, hn::Or(hn::IsNegative(signs), hn::Ge(top, set(SmallFloat<T>::kFirstSpecial))));
}

using CodeLoop = bool (*)(const Plan&, const Rows&);

inline CodeLoop CodeLoopFor(const Plan& plan) {
  if (plan.types.of[kActual] != plan.types.of[kExpected]) return nullptr;
  return VisitType(plan.types.of[kActual], [](auto t) -> CodeLoop {
    using T = decltype(t);
    using Bits = typename T::Bits;
    if constexpr (T::kKind != Kind::kFloat) {
      return ClearIntegers<
          std::conditional_t<T::kKind == Kind::kSigned, std::make_signed_t<Bits>, Bits>>;
    } else if constexpr (T::kBits <= 16) {
      return ClearNarrowFloats<T>;
    }
    return nullptr;
  });
}

// Tests floats against an allowance that is lowered by more than any rounding can make up.
class FloatTest {
 public:
  // The tolerance's base and floor count in `unit`. `slack` bounds any error in x.
  HWY_INLINE FloatTest(const Plan& plan, double unit, double slack) {
    const auto lowered = [](double value) { return std::min(value, 0x1p100) * (1 - 0x1p-20); };
    const auto set = [](double value) HWY_ATTR {
      return hn::Set(Floats(), std::abs(value) < 0x1p-126 ? 0 : static_cast<float>(value));
    };
    const Tolerance& t = plan.tolerance;
    // A float's ulp is more than half of epsilon times its size, and an integer's is 1.
    const bool is_flat = t.per_ulp && plan.ulp.exponent_bits == 0;
    const double slope = t.slope * (t.per_ulp ? plan.ulp.epsilon / 2 : 1);
    slope_ = set(is_flat ? 0 : lowered(std::min(slope, 1.0)));
    // A subnormal product may be rounded up by any share of itself.
    base_ = set(lowered(is_flat ? t.slope : t.base * unit) - slack - 0x1p-125);
    floor_ = set(lowered(t.floor * unit) - slack);
  }

  // The result is negative unless a finite pair surely matches.
  HWY_INLINE hn::Vec<Floats> Margin(hn::Vec<Floats> r, hn::Vec<Floats> d) const {
    return hn::Sub(hn::Max(hn::MulAdd(slope_, hn::Abs(r), base_), floor_), hn::Abs(d));
  }

 private:
  hn::Vec<Floats> slope_, base_, floor_;
};

struct FloatFindings {
  hn::Vec<Floats> signs, dd, rr;

  HWY_INLINE FloatFindings() : signs(hn::Zero(Floats())), dd(signs), rr(signs) {}

  template <class Actual, class Expected>
  HWY_INLINE void Add(const FloatTest& test, const TilePart& part) {
    ForEachVector<Actual::kBytes, Expected::kBytes>(Floats(), part, [&](int i) HWY_ATTR {
      const auto r = LoadWide<Expected>(Floats(), part.expected, i);
      const auto d = hn::Sub(LoadWide<Actual>(Floats(), part.actual, i), r);
      signs = hn::Or(signs, test.Margin(r, d));
      dd = hn::MulAdd(d, d, dd), rr = hn::MulAdd(r, r, rr);
    });
  }

  // A value that is not finite shows in the sums.
  HWY_INLINE bool Conclude(Sums& sums) const {
    const double all_dd = hn::ReduceSum(Floats(), dd), all_rr = hn::ReduceSum(Floats(), rr);
    SetRoughSums(all_dd, all_rr, sums);
    return hn::AllFalse(Floats(), hn::IsNegative(signs)) && std::isfinite(all_dd + all_rr);
  }
};

template <class Actual, class Expected>
bool ClearFloats(const Plan& plan, const Rows& tile, Sums& sums) {
  const FloatTest test(plan, 1, 0);
  FloatFindings findings;
  ForEachPart(tile,
              [&](const TilePart& part) HWY_ATTR { findings.Add<Actual, Expected>(test, part); });
  return findings.Conclude(sums);
}

// The less common pairings share this loop, which first widens each run.
inline bool ClearWidened(const Plan& plan, const Rows& tile, Sums& sums) {
  using F32 = Type<DType::kF32>;
  const FloatTest test(plan, 1, 0);
  FloatFindings findings;
  Run<float> run(plan.types);
  ForEachPart(tile, [&](const TilePart& part) HWY_ATTR {
    for (int start = 0; start < part.count; start += kRunElements) {
      run.Fill({part.actual + plan.types.Bytes(kActual, start),
                part.expected + plan.types.Bytes(kExpected, start)});
      const auto floats = [&](Role side) {
        return static_cast<const std::byte*>(run.reader().numbers[side]);
      };
      findings.Add<F32, F32>(test, {floats(kActual), floats(kExpected), kRunElements});
    }
  });
  return findings.Conclude(sums);
}

using FloatLoop = bool (*)(const Plan&, const Rows&, Sums&);

inline FloatLoop FloatLoopFor(const OperandTypes& types) {
  const DType expected = types.of[kExpected];
  if (!FitsFloat(types.of[kActual]) || !FitsFloat(expected)) return nullptr;
  return VisitType(types.of[kActual], [&](auto t) -> FloatLoop {
    using T = decltype(t);
    if constexpr (T::kKind == Kind::kFloat && T::kBits <= 32) {
      if (expected == DType::kF32) return ClearFloats<T, Type<DType::kF32>>;
      if (expected == T::kType) return ClearFloats<T, T>;
    }
    return ClearWidened;
  });
}

// A block that has the largest step so far either resolves a value, or is taken to swallow one.
inline void NoteStep(const void* expected, int first, int count, double step, StepSizes& steps) {
  auto largest = hn::Zero(Floats());
  for (int i = first; i < first + count; i += hn::MaxLanes(Floats())) {
    largest = hn::Max(largest, hn::Abs(LoadLanes<float>(Floats(), expected, i)));
  }
  const double r = hn::ReduceMax(Floats(), largest);
  if (IsResolved(r, step)) {
    steps.resolved = step;
  } else if (r != 0) {
    steps.swallowing = std::max(steps.swallowing, step);
  }
}

inline bool ClearQuantized(const Plan& plan, QuantizedRun& run, int64_t start, int count,
                           StepSizes& steps) {
  const double largest_stored = std::ldexp(1, Info(plan.types.of[kActual]).bits);
  StepSizes own = steps;
  auto signs = hn::Zero(Floats()), sum = signs;
  FloatTest test(plan, 0, 0);
  QuantizedRun::Block last{};
  for (int at = 0; at < count; at += kRunElements) {
    if (!run.Fill(start + at)) return false;
    const void *stored = run.stored(), *expected = run.expected();
    for (int first = 0, size = run.block_elements(); first < kRunElements; first += size) {
      const QuantizedRun::Block block = run.BlockAt(first);
      const double step = std::abs(block.scale);
      if (step > own.resolved) NoteStep(expected, first, size, step, own);
      if (block.scale != last.scale || block.zero_point != last.zero_point) {
        const double slack = 0x1p-21 * step * (largest_stored + std::abs(block.zero_point));
        test = FloatTest(plan, plan.tolerance.per_step ? step : 1, slack);
        last = block;
      }
      const auto scale = hn::Set(Floats(), static_cast<float>(block.scale));
      const auto offset = hn::Set(Floats(), static_cast<float>(block.zero_point * block.scale));
      for (int i = first; i < first + size; i += hn::MaxLanes(Floats())) {
        const auto r = LoadLanes<float>(Floats(), expected, i);
        const auto d = hn::Sub(hn::MulSub(LoadLanes<float>(Floats(), stored, i), scale, offset), r);
        signs = hn::Or(signs, test.Margin(r, d)), sum = hn::Add(sum, d);
      }
    }
  }
  if (!hn::AllFalse(Floats(), hn::IsNegative(signs)) || !hn::AllTrue(Floats(), hn::IsFinite(sum)))
    return false;
  steps = own;
  return true;
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
