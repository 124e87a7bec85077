// Random numbers that are a function of a counter, and so the same on every machine and thread.
#pragma once

#include <cstdint>

namespace tensorcmp {

// The output of the generator SplitMix64 for this state. Generated tensors depend on it.
constexpr uint64_t SplitMix64(uint64_t state) {
  state += 0x9E37'79B9'7F4A'7C15;
  state = (state ^ state >> 30) * 0xBF58'476D'1CE4'E5B9;
  state = (state ^ state >> 27) * 0x94D0'49BB'1331'11EB;
  return state ^ state >> 31;
}

// At least 0, and below 1.
constexpr double ToUnitInterval(uint64_t random) {
  return static_cast<double>(random >> 11) * 0x1p-53;
}

}  // namespace tensorcmp
