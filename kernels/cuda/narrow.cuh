// Decodes the floats of at most 32 bits from the words that hold them, two at a time where it can.
#pragma once

#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/element/decode.h"

namespace tensorcmp::cuda {

// These two move registers, where BitCast would take the bytes apart.
__device__ __forceinline__ __half HalfOf(unsigned word, int which) {
  unsigned short low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(word));
  return __ushort_as_half(which == 0 ? low : high);
}

__device__ __forceinline__ unsigned WordOf(const __half2& both) {
  return reinterpret_cast<const unsigned&>(both);
}

// Without an instruction for it, e4m3fn's NaN becomes 480, which is above its largest number.
#if __CUDA_ARCH__ >= 890
template <class T>
inline constexpr bool kHalvesHideNan = false;
#else
template <class T>
inline constexpr bool kHalvesHideNan = T::kType == DType::kF8e4m3fn;
#endif

// Returns the word's bytes `2 * half` and `2 * half + 1`, of either fp8 type, as two f16.
template <class T>
__device__ __forceinline__ unsigned HalvesOf(unsigned word, int half) {
  const unsigned spread = __byte_perm(word, 0, half == 0 ? 0x1404 : 0x3424);
  if (T::kType == DType::kF8e5m2) return spread;
#if __CUDA_ARCH__ >= 890
  return WordOf(__nv_cvt_fp8x2_to_halfraw2(__half_as_ushort(HalfOf(word, half)), __NV_E4M3));
#else
  const unsigned small = (spread >> 1 & 0x3F80'3F80) | (spread & 0x8000'8000);
  return WordOf(__hmul2({HalfOf(small, 0), HalfOf(small, 1)}, __float2half2_rn(256)));
#endif
}

template <class T>
__device__ __forceinline__ __half HalfAt(const unsigned* words, int i) {
  return HalfOf(T::kBits == 16 ? words[i / 2] : HalvesOf<T>(words[i / 4], i / 2 % 2), i % 2);
}

template <class T>
__device__ __forceinline__ float FloatAt(const unsigned* words, int i) {
  if constexpr (T::kBits == 32) {
    return __uint_as_float(words[i]);
  } else if constexpr (T::kType == DType::kBf16) {
    return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF'0000);
  } else {
    return __half2float(HalfAt<T>(words, i));
  }
}

// Returns the power of two at or below a normal float's size, and 0 for a smaller one.
__device__ __forceinline__ float PowerOf(float value) {
  return __uint_as_float(__float_as_uint(value) & 0x7F80'0000);
}

// Converts in one step, and not by way of a float.
template <class T>
__device__ __forceinline__ double DoubleAt(const unsigned* words, int i) {
  if constexpr (T::kBits == 32) {
    return FloatAt<T>(words, i);
  } else if constexpr (T::kType == DType::kBf16) {
    return Widen<T>(__half_as_ushort(HalfOf(words[i / 2], i % 2)));
  } else {
    double wide;
    asm("cvt.f64.f16 %0, %1;" : "=d"(wide) : "h"(__half_as_ushort(HalfAt<T>(words, i))));
    return wide;
  }
}

}  // namespace tensorcmp::cuda
