// Chooses the type pairings that get their own kernel. The rest share one that decodes at run time.
#pragma once

#include "kernels/element/decode.h"

namespace tensorcmp::cuda {

constexpr bool IsTuned(DType actual, DType expected) {
  const int bits = Info(actual).bits;
  if (!IsFloat(actual)) return actual == expected && bits < 64;
  return actual == expected || (expected == DType::kF32 && bits < 32) ||
         (expected == DType::kF64 && bits > 8);
}

// With a mask, only the pairings usual for attention and a model's layers get their own kernel.
constexpr bool IsTunedWithMask(DType actual, DType expected) {
  const int bits = Info(actual).bits;
  return IsTuned(actual, expected) && IsFloat(actual) && bits >= 16 && Info(expected).bits <= 32;
}

// Returns tuned(Type<actual>{}, Type<expected>{}) for a tuned pairing, and otherwise `shared`.
template <class Result, class Tuned>
Result ChooseLoop(const OperandTypes& types, const Tuned& tuned, Result shared) {
  return VisitType(types.of[kActual], [&](auto actual) {
    return VisitType(types.of[kExpected], [&](auto expected) -> Result {
      if constexpr (IsTuned(decltype(actual)::kType, decltype(expected)::kType)) {
        return tuned(actual, expected);
      } else {
        return shared;
      }
    });
  });
}

}  // namespace tensorcmp::cuda
