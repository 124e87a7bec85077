// A reduction folds a pair's elements into a state. It is a struct of plain data that provides:
//
//   using Params = ...;                                  // plain data, at most kMaxParamsBytes
//   void Add(const Plan&, const Params&, const Item&);   // takes the next element
//   State Merge(const State& a, const State& b);               // a free function; b follows a
//
// Its default value stands for no elements. Once it is listed in reductions.h, both backends run it
// with the generic loop below. A backend may replace that loop by a tuned one.
#pragma once

#include "kernels/reduce/partial.h"

namespace tensorcmp {

inline constexpr int kTileRuns = kTileElements / kRunElements;
inline constexpr int kMaxParamsBytes = 128;

constexpr int64_t TileCount(int64_t elements) {
  return (elements + kTileElements - 1) / kTileElements;
}

// This holds any reduction's Params.
struct alignas(double) AnyParams {
  std::array<std::byte, kMaxParamsBytes> bytes{};

  template <class Params>
  static AnyParams Of(const Params& params) {
    static_assert(sizeof(Params) <= kMaxParamsBytes && alignof(Params) <= alignof(double));
    AnyParams any;
    memcpy(any.bytes.data(), &params, sizeof(Params));
    return any;
  }
  template <class Params>
  TENSORCMP_HD Params As() const {
    Params params;
    memcpy(&params, bytes.data(), sizeof(Params));
    return params;
  }
};

// An item is one element of a slice, whose operands start at `data`.
struct Item {
  const ByRole<const std::byte*>& data;
  int64_t position;  // This counts from the slice's start.
  int64_t index;     // This counts from the pair's start.
};

// A reduction that declares kMarkCount also marks elements: its Add returns that many bits.
template <class State>
concept MarksElements = requires { State::kMarkCount; };

// This is what a backend hands over for each tile.
template <class State>
struct TileResult {
  State state;
};

template <MarksElements State>
struct TileResult<State> {
  State state;
  // Each element has a bit, from the lowest on. The last word in use is padded with zeros.
  std::array<std::array<uint64_t, kTileElements / 64>, State::kMarkCount> marks;
};

// Adds up the run that starts at `start` in a slice of `count` elements from `first` on. The
// generic loop does that for each run of a tile and merges neighbours pairwise, on both backends
// alike.
template <class State>
TENSORCMP_HD State ReduceRun(const Plan& plan, const typename State::Params& params,
                             const ByRole<const std::byte*>& data, int64_t first, int count,
                             int start, TileResult<State>& tile) {
  State state{};
  for (int word = start; word < start + kRunElements && word < count; word += 64) {
    const int end = word + 64 < count ? word + 64 : count;
    if constexpr (MarksElements<State>) {
      std::array<uint64_t, State::kMarkCount> words{};
      for (int i = word; i < end; ++i) {
        const uint64_t marks = state.Add(plan, params, {data, i, first + i});
        for (int m = 0; m < State::kMarkCount; ++m) words[m] |= (marks >> m & 1) << (i - word);
      }
      for (int m = 0; m < State::kMarkCount; ++m)
        tile.marks[m][word % kTileElements / 64] = words[m];
    } else {
      for (int i = word; i < end; ++i) state.Add(plan, params, {data, i, first + i});
    }
  }
  return state;
}

}  // namespace tensorcmp
