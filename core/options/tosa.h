// Tables give TOSA's types and modes, and turn a TosaCheck into a plan.
#pragma once

#include "base/status.h"
#include "kernels/rules/plan.h"
#include "tensorcmp/v1/tosa.pb.h"

namespace tensorcmp {

struct TosaType {
  std::string_view name;
  DType type;
  bool is_fixed_point = false;  // If so, the integers count units of kMxint8Unit.

  // The reference of such a type is computed in f64.
  bool is_real() const { return IsFloat(type) || is_fixed_point; }
};

inline constexpr double kMxint8Unit = 0x1p-6;

// The result is unsigned if the check says so.
absl::StatusOr<TosaType> TosaTypeOf(const v1::TosaCheck& check);

// Checks all that does not depend on the operands.
absl::Status CheckTosa(const v1::TosaCheck& check);

// The check must have passed CheckTosa for the rest.
bool TosaTakesBound(const v1::TosaCheck& check);
absl::Status PlanTosa(const v1::TosaCheck& check, Plan& plan);
std::string DescribeTosa(const v1::TosaCheck& check);
// Returns the limit for the mean square of a dot product's errors.
double TosaVariance(const v1::TosaDotProduct& info);

}  // namespace tensorcmp
