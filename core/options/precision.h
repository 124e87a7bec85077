// The rule auto takes its limits from the precision of a pair's arithmetic.
#pragma once

#include <string_view>

#include "base/status.h"
#include "kernels/element/operands.h"

namespace tensorcmp {

struct Precision {
  std::string_view name;
  int fraction_bits = 0;
  bool may_truncate = false;  // Tensor cores may cut their operands short instead of rounding.

  // Returns the relative error that counts as one rounding.
  double unit() const;
};

// The names are those of the float types, and tf32.
absl::StatusOr<Precision> ParsePrecision(std::string_view name);

// Returns whether neither side has a scale or a fraction.
bool HoldsOnlyIntegers(const OperandTypes& types);

// Returns the coarser side's precision, but at least bf16's, in which narrower types are computed.
Precision DefaultPrecision(const OperandTypes& types);

// Returns whether storing a side's values adds a rounding that the precision does not cover.
bool IsStoredCoarsely(const OperandTypes& types, Role side, const Precision& precision);

}  // namespace tensorcmp
