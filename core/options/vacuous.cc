#include "core/options/rules.h"
#include "core/summary/metrics.h"

namespace tensorcmp {
namespace {

// Anything smaller is taken for a zero that fp64 arithmetic has disturbed.
constexpr Wide kMinDataRms = 1e-150;
constexpr double kDataPerAtol = 1000, kSlack = 0.001;

// Returns the smallest positive number of the coarser float type, or 0 if neither side has floats.
double SmallestNumber(const OperandTypes& types) {
  const auto part = [](DType type) { return IsComplex(type) ? Info(type).carrier : type; };
  const UlpScale ulp = UlpScaleOf(part(types.of[kActual]), part(types.of[kExpected]));
  return ulp.exponent_bits == 0 ? 0 : ulp.floor * ulp.epsilon;
}

}  // namespace

// A scale that is far too large rounds its values to nothing, and widens their tolerance to match.
// A sound one also swallows values, but only beside others that it resolves.
bool StepSwallowsData(const PairPlan& /*pair*/, const Partial& partial, int64_t /*finite_count*/) {
  return partial.steps.swallowing > partial.steps.resolved;
}

bool DefaultAtolExceedsData(const PairPlan& pair, const Partial& partial, int64_t finite_count) {
  const int64_t count = SummedCount(pair.plan, finite_count);
  const Wide size = Rms(partial, kOfExpected, count);
  if (!pair.atol_is_default || size < kMinDataRms) return false;
  if (pair.in_force.has_steps()) return StepSwallowsData(pair, partial, finite_count);
  return size < kDataPerAtol * pair.in_force.atol() &&
         Rms(partial, kOfDifference, count) >
             (pair.in_force.rtol() + kSlack) * size + SmallestNumber(pair.plan.types);
}

bool DefaultAtolMayExceedData(const PairPlan& pair, const Partial& bounds, int64_t element_count) {
  if (!pair.atol_is_default || RuleOf(pair.in_force).is_vacuous == nullptr) return false;
  if (pair.in_force.has_steps()) return StepSwallowsData(pair, bounds, element_count);
  // The pairs that the sums leave out are within the limit one by one, and so as a whole.
  const int64_t count = SummedCount(pair.plan, element_count);
  const Wide size = Rms(bounds, kOfExpected, count) * (1 - 1e-9L);
  return size < kDataPerAtol * pair.in_force.atol() &&
         Rms(bounds, kOfDifference, count) > (pair.in_force.rtol() + kSlack) * size;
}

bool NarrowUnitsExceedData(const PairPlan& pair, const Partial& partial, int64_t finite_count) {
  return pair.in_force.accumulator() != v1::DATA_TYPE_F32 && !pair.in_force.has_data_set() &&
         Rms(partial, kOfExpected, finite_count) >= kMinDataRms && RelativeL2(partial) > 0.5;
}

}  // namespace tensorcmp
