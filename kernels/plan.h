// How one pair is judged: its options, resolved for its types. Plain data, copied to the GPU.
#pragma once

#include "kernels/code.h"
#include "kernels/rules/dot_product.h"
#include "kernels/rules/mindspore.h"
#include "kernels/rules/nnfw.h"
#include "kernels/rules/tolerance.h"

namespace tensorcmp {

enum class ElementTest : uint8_t { kTolerance, kBits, kNnfw, kMindspore, kDotProduct };

// How one side's stored values become the ones that are compared, if it has a scale.
struct Scaling {
  double global_scale = 1;
  UlpScale grid;   // Of the stored type.
  double top = 1;  // The power of two of that type's largest value.
};

// What the general loops need. They take the pairs that are scaled or have a type that is not
// plain.
struct General {
  bool is_complex = false;
  OperandTypes carried;  // The plain types of an Element's two values.
  ByRole<Code> codes{};
  std::array<Scaling, 2> scalings{};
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
  float nnfw_tolerance = 1;
  DotProduct dot_product;
  General general;
};

// A plan under which every finite pair matches. Rules start from it.
Plan PlanFor(const OperandTypes& types);

TENSORCMP_HD bool IsScreened(ElementTest test) {
  return test == ElementTest::kNnfw || test == ElementTest::kMindspore;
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
