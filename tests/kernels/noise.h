// Seeded f32 pairs, and a way to compare results bit for bit.
#pragma once

#include <random>
#include <vector>

#include "kernels/reduce/slice.h"

namespace tensorcmp {

struct NoisyPair {
  std::vector<float> actual, expected;

  // The relative error of each element is `noise` times a normal variable.
  NoisyPair(int64_t count, unsigned seed, double noise) : actual(count), expected(count) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    for (int64_t i = 0; i < count; ++i) {
      const double value = normal(random);
      expected[i] = static_cast<float>(value);
      actual[i] = static_cast<float>(value * (1 + noise * normal(random)));
    }
  }

  Span Whole(Tally& tally) const {
    return {&tally,
            0,
            std::ssize(actual),
            {reinterpret_cast<const std::byte*>(actual.data()),
             reinterpret_cast<const std::byte*>(expected.data())}};
  }
};

inline Plan ClosePlan() {
  Plan plan = PlanFor({{DType::kF32, DType::kF32}});
  plan.tolerance = {.base = 1e-5, .slope = 1.3e-6};
  plan.has_worst = true;
  return plan;
}

// Every bit that a report is made from. It takes the tally's list.
inline std::vector<uint64_t> Fingerprint(MetricsTally& tally) {
  const Partial total = tally.Total();
  std::vector<uint64_t> bits(total.counts.begin(), total.counts.begin() + kActualNonZero);
  for (const double sum : total.sums) bits.push_back(BitCast<uint64_t>(sum));
  std::vector<Element> elements = tally.TakeListed();
  for (const Extremum& extremum : total.extrema) {
    bits.push_back(BitCast<uint64_t>(extremum.value));
    elements.push_back(extremum.element);
  }
  for (const Element& element : elements) {
    bits.push_back(element.index);
    bits.insert(bits.end(), element.bits.begin(), element.bits.end());
  }
  return bits;
}

}  // namespace tensorcmp
