// This is the list of reductions, from which both backends make their loops.
#pragma once

#include <tuple>
#include <type_traits>

#include "kernels/reduce/auto_sums.h"
#include "kernels/reduce/error_scan.h"
#include "kernels/reduce/expected_sums.h"
#include "kernels/reduce/logits.h"

namespace tensorcmp {

// Partial, which holds the metrics, and TileRows have tuned loops for every pair on both backends.
using Reductions = std::tuple<Partial, TileRows, ErrorScan, ExpectedSums, AutoSums>;
inline constexpr int kReductionCount = std::tuple_size_v<Reductions>;

// Returns the reduction's place in the list.
template <class State, int kPlace = 0>
constexpr int ReductionId() {
  if constexpr (std::is_same_v<State, std::tuple_element_t<kPlace, Reductions>>) {
    return kPlace;
  } else {
    return ReductionId<State, kPlace + 1>();
  }
}

// Returns visit(std::type_identity<State>()) for any reduction but the metrics.
template <int kPlace = 1, class Visit>
auto VisitReduction(int id, const Visit& visit) {
  if constexpr (kPlace + 1 < kReductionCount) {
    if (id != kPlace) return VisitReduction<kPlace + 1>(id, visit);
  }
  return visit(std::type_identity<std::tuple_element_t<kPlace, Reductions>>());
}

}  // namespace tensorcmp
