// Derives random numbers from a counter, so that they are the same on every machine and thread.
#pragma once

#include <cstdint>

namespace tensorcmp {

// Returns the SplitMix64 generator's output for this state. Generated tensors depend on it.
constexpr uint64_t SplitMix64(uint64_t state) {
  state += 0x9E37'79B9'7F4A'7C15;
  state = (state ^ state >> 30) * 0xBF58'476D'1CE4'E5B9;
  state = (state ^ state >> 27) * 0x94D0'49BB'1331'11EB;
  return state ^ state >> 31;
}

// Maps random bits to [0, 1).
constexpr double ToUnitInterval(uint64_t random) {
  return static_cast<double>(random >> 11) * 0x1p-53;
}

}  // namespace tensorcmp
