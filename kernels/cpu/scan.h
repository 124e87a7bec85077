// The CPU's pass over one slice, compiled for several instruction sets.
#pragma once

#include "kernels/backend.h"

namespace tensorcmp::cpu {

// One thread takes this many tiles at a time, keeping its thresholds from one to the next.
inline constexpr int kSliceTiles = 8;

struct SliceResult {
  Partial partial;
  std::array<RunMask, kSliceTiles> mismatch_runs{};
};

// Runs the best version that this processor supports. It only reads the slice's plan.
SliceResult ScanSlice(const Span& slice, const Thresholds& thresholds);
// That version's name, such as "AVX2".
const char* InstructionSet();

}  // namespace tensorcmp::cpu
