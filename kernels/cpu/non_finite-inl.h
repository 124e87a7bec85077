// Takes a run's non-finite pairs out, and counts them.
#if defined(TENSORCMP_NON_FINITE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_NON_FINITE_INL
#undef TENSORCMP_NON_FINITE_INL
#else
#define TENSORCMP_NON_FINITE_INL
#endif

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// Works for any rule. values(i) returns the pair to judge.
template <class Number, class ValuesAt>
HWY_INLINE void ClearOneByOne(const Plan& plan, Run<Number>& run, const ValuesAt& values,
                              Partial& partial) {
  const hn::ScalableTag<Number> tag;
  run.ClearAllBut([&](int i, auto x, auto r) HWY_ATTR {
    const auto finite = hn::And(hn::IsFinite(x), hn::IsFinite(r));
    ForEachLane(tag, hn::Not(finite), i, [&](int at) {
      const Values v = values(at);
      CountNonFinite(v, Judge(plan, v), [&](Count count) { ++partial.counts[count]; });
    });
    return finite;
  });
}

// Works for ElementTest::kTolerance only. Its time does not depend on how many are non-finite,
// which matters for attention scores that are half -inf.
template <class Number>
HWY_INLINE void ClearInBulk(const Plan& plan, Run<Number>& run, Partial& partial) {
  const hn::ScalableTag<Number> tag;
  const hn::RebindToSigned<decltype(tag)> words;
  const auto zero = hn::Zero(words);
  auto finite = zero, x_finite = zero, r_finite = zero, x_nans = zero, r_nans = zero;
  auto both_nans = zero, equal_infinities = zero;
  const auto count = [&](auto& counter, auto mask) HWY_ATTR {
    counter = hn::MaskedAddOr(counter, hn::RebindMask(words, mask), counter, hn::Set(words, 1));
  };
  run.ClearAllBut([&](int /*i*/, auto x, auto r) HWY_ATTR {
    const auto both_finite = hn::And(hn::IsFinite(x), hn::IsFinite(r));
    count(finite, both_finite);
    count(x_finite, hn::IsFinite(x));
    count(r_finite, hn::IsFinite(r));
    count(x_nans, hn::IsNaN(x));
    count(r_nans, hn::IsNaN(r));
    count(both_nans, hn::And(hn::IsNaN(x), hn::IsNaN(r)));
    count(equal_infinities, hn::AndNot(both_finite, hn::Eq(x, r)));
    return both_finite;
  });
  // No count is above 256, so three share a lane and a reduction.
  const auto total = [&](auto a, auto b, auto c) HWY_ATTR {
    const int64_t all =
        hn::ReduceSum(words, hn::Or3(a, hn::ShiftLeft<10>(b), hn::ShiftLeft<20>(c)));
    return std::array<int64_t, 3>{all & 1023, all >> 10 & 1023, all >> 20};
  };
  const auto matches = plan.equal_nan ? hn::Add(equal_infinities, both_nans) : equal_infinities;
  const auto [pairs, actuals, expecteds] = total(finite, x_finite, r_finite);
  const auto [actual_nans, expected_nans, matching] = total(x_nans, r_nans, matches);
  partial.counts[kNonFinite] += kRunElements - pairs;
  partial.counts[kNonFiniteMismatches] += kRunElements - pairs - matching;
  partial.counts[kActualNans] += actual_nans;
  partial.counts[kExpectedNans] += expected_nans;
  partial.counts[kActualInfinities] += kRunElements - actuals - actual_nans;
  partial.counts[kExpectedInfinities] += kRunElements - expecteds - expected_nans;
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
