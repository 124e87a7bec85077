// These helpers serve code that runs on both host and device.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __CUDACC__
#define TENSORCMP_HD __host__ __device__ __forceinline__
#else
#define TENSORCMP_HD inline
#endif

namespace tensorcmp {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr uint64_t kExponentBits = 0x7FF0'0000'0000'0000;

template <class To, class From>
TENSORCMP_HD To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Returns a double's sign, exponent and leading fraction bits, which fill one GPU register.
TENSORCMP_HD int UpperHalf(double value) {
#ifdef __CUDA_ARCH__
  return __double2hiint(value);
#else
  return static_cast<int>(BitCast<uint64_t>(value) >> 32);
#endif
}

TENSORCMP_HD double FromUpperHalf(int bits) {
#ifdef __CUDA_ARCH__
  return __hiloint2double(bits, 0);
#else
  return BitCast<double>(static_cast<uint64_t>(bits) << 32);
#endif
}

// Neither argument may be NaN.
template <class T>
TENSORCMP_HD T Larger(T a, T b) {
  return a > b ? a : b;
}

constexpr double PowerOfTwo(int exponent) {
  double power = 1;
  for (int i = 0; i < exponent; ++i) power *= 2;
  for (int i = 0; i > exponent; --i) power /= 2;
  return power;
}

}  // namespace tensorcmp
