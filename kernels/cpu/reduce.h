// These are the CPU's loops for the reductions other than the metrics.
#pragma once

#include "kernels/backend.h"

namespace tensorcmp::cpu {

// Runs the generic loop over the tile at `start`.
template <class State>
void ReduceTile(const Span& slice, int start, TileResult<State>& result) {
  const auto params = slice.tally->params().As<typename State::Params>();
  const auto count = static_cast<int>(slice.count);
  const int used = (std::min(count - start, kTileElements) + kRunElements - 1) / kRunElements;
  std::array<State, kTileRuns> runs;
  for (int run = 0; run < used; ++run) {
    runs[run] = ReduceRun(slice.tally->plan(), params, slice.data, slice.first, count,
                          start + run * kRunElements, result);
  }
  for (int step = 1; step < used; step *= 2) {
    for (int i = 0; i + step < used; i += 2 * step) runs[i] = Merge(runs[i], runs[i + step]);
  }
  result.state = runs[0];
}

// Writes the result of each of the slice's tiles.
template <class State>
void ReduceSlice(std::type_identity<State> /*reduction*/, const Span& slice, std::byte* results) {
  auto* tile = reinterpret_cast<TileResult<State>*>(results);
  for (int start = 0; start < slice.count; start += kTileElements)
    ReduceTile(slice, start, *tile++);
}

// These tuned loops take its place.
void ReduceSlice(std::type_identity<TileRows> reduction, const Span& slice, std::byte* results);
void ReduceSlice(std::type_identity<ErrorScan> reduction, const Span& slice, std::byte* results);
void ReduceSlice(std::type_identity<ExpectedSums> reduction, const Span& slice, std::byte* results);
void ReduceSlice(std::type_identity<AutoSums> reduction, const Span& slice, std::byte* results);

}  // namespace tensorcmp::cpu
