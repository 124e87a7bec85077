// How one pair is judged: its options, resolved for its types. Plain data, copied to the GPU.
#pragma once

#include "kernels/element/code.h"
#include "kernels/rules/dot_product.h"
#include "kernels/rules/mindspore.h"
#include "kernels/rules/nnfw.h"
#include "kernels/rules/tolerance.h"
#include "kernels/rules/tosa.h"

namespace tensorcmp {

enum class ElementTest : uint8_t { kTolerance, kBits, kNnfw, kMindspore, kDotProduct, kTosa };

// How one side's stored values become the ones that are compared, if it has a scale.
struct Scaling {
  double global_scale = 1;
  UlpScale grid;   // Of the stored type.
  double top = 1;  // The power of two of that type's largest value.
};

// What the general loops need. They take the pairs that are scaled or have a type that is not
// plain, and all pairs under ElementTest::kTosa.
struct General {
  bool is_complex = false;
  OperandTypes carried;  // The plain types of an Element's two values.
  ByRole<Code> codes{};
  std::array<Scaling, 2> scalings{};
};

// Has the backend also take the elements as rows of scores. See kernels/reduce/logits.h.
struct Logits {
  int64_t row_length = 0;
  int top_k = 0;  // 0 turns it off.
};

struct Plan {
  OperandTypes types;
  UlpScale ulp;
  ElementTest test = ElementTest::kTolerance;
  // The rule itself under kTolerance. A screened test only sees the pairs that exceed it.
  Tolerance tolerance{.base = kInfinity};
  bool has_worst = false;
  bool equal_nan = false;
  bool is_general = false;
  bool is_masked = false;        // Whether it has a mask or a limit to ignore below.
  bool is_verdict_only = false;  // kernels/reduce/verdict.h says what a backend may then leave out.
  float nnfw_tolerance = 1;
  // An element is masked if both sides are at most their limits. Either both are NaN, or neither.
  std::array<double, 2> ignore_below = {kNotANumber, kNotANumber};
  DotProduct dot_product;
  General general;
  Logits logits;
  Tosa tosa;
};

// A plan under which every finite pair matches. Rules start from it.
Plan PlanFor(const OperandTypes& types);
// Hands a plan to the general loops, whatever its types.
void MakeGeneral(Plan& plan);

TENSORCMP_HD bool IsScreened(ElementTest test) {
  return test == ElementTest::kNnfw || test == ElementTest::kMindspore;
}

TENSORCMP_HD bool IsIgnored(const Plan& plan, const Values& v) {
  return v.x <= plan.ignore_below[kActual] && v.r <= plan.ignore_below[kExpected];
}

// Whether the element at `position`, which has these values, stays out of everything.
TENSORCMP_HD bool IsMasked(const Plan& plan, const ByRole<const std::byte*>& data, int64_t position,
                           const Values& v) {
  return plan.is_masked &&
         (IsIgnored(plan, v) || (plan.types.Has(kMask) && data[kMask][position] == std::byte{0}));
}

// Kept apart from Judge so that kernels for two operands carry no dot-product code.
TENSORCMP_HD Judgement JudgeWithoutBound(const Plan& plan, const Values& v) {
  switch (plan.test) {
    case ElementTest::kBits:
      return {!v.same_bits};
    case ElementTest::kNnfw:
      return JudgeNnfw(plan.nnfw_tolerance, v);
    case ElementTest::kMindspore:
      return JudgeMindspore(v);
    default:
      return JudgeTolerance(plan.tolerance, plan.ulp, plan.equal_nan, v);
  }
}

// The definition of a match. Both backends use it for whatever their fast loops cannot settle.
TENSORCMP_HD Judgement Judge(const Plan& plan, const Values& v) {
  return plan.test == ElementTest::kDotProduct ? JudgeDotProduct(plan.dot_product, v)
                                               : JudgeWithoutBound(plan, v);
}

}  // namespace tensorcmp
