// This fast loop takes two operands of one 8-bit type whose differences f32 holds exactly.
// A GPU has too little fp64 to keep up with such bytes. But expected has only 256 values, so its
// exact limits fit a table, and the sums need no rounding.
#pragma once

#include <cuda_fp8.h>

#include "kernels/cuda/loop.cuh"

namespace tensorcmp::cuda {

template <class Format>
class ByteLoop {
  using T = typename Format::ActualType;
  static constexpr bool kIsFloat = T::kKind == Kind::kFloat;
  static_assert(!kIsFloat || T::kType == DType::kF8e4m3fn);

 public:
  // For one value of expected, a row has the largest abs(d) that matches and the largest that
  // raises no extremum. maxSymRel is left out, since it depends on actual too.
  struct alignas(8) Row {
    float allowed, record;
  };
  struct Storage {
    Row rows[kIsFloat ? 128 : 256];  // The index is the code, without a float's sign.
  };

  __device__ ByteLoop(const Plan& plan, const TileThresholds& limits, Storage& storage)
      : plan_(plan), limits_(limits), rows_(storage.rows) {}

  __device__ __forceinline__ void Prepare() {
#pragma unroll 1
    for (int code = Lane(); code < sizeof(Storage) / sizeof(Row); code += kWarp) {
      const double r = Widen<T>(code), allowance = Allowance(plan_.tolerance, plan_.ulp, r);
      // Infinity times zero is NaN, which fmin passes over: nothing raises such an extremum.
      const auto limit = [&](int kind, double denominator) {
        const double margin = __dmul_rd(limits_.tie_margins[kind], denominator);
        return __fma_rd(limits_.thresholds[kind], denominator, margin);
      };
      const double record = fmin(fmin(limits_.thresholds[kMaxAbs], limit(kMaxRel, std::fabs(r))),
                                 fmin(limit(kMaxUlp, Ulp(plan_.ulp, r)), limit(kWorst, allowance)));
      rows_[code] = {__double2float_rd(allowance), __double2float_rd(record)};
    }
    sym_limit_ = __double2float_rd(limits_.thresholds[kMaxSymRel]);
    __syncwarp();
  }

  __device__ __forceinline__ bool Read(Stage<Format>& stage) {
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
#pragma unroll
      for (int role = 0; role < kBound; ++role) {
        const auto* words = reinterpret_cast<const unsigned*>(stage.Operand(role));
        words_[role][group] = words[Position(group * kGroup) / kGroup];
        Unpack(words_[role][group], &values_[role][group * kGroup]);
      }
    }
    run_abs_d_ = Size(0);
#pragma unroll
    for (int i = 1; i < kItems; ++i) run_abs_d_ += Size(i);
    return !isnan(run_abs_d_);
  }

  __device__ __forceinline__ bool IsSuspect(int item) const { return isnan(Size(item)); }

  __device__ __forceinline__ LaneFindings Add(Stage<Format>& /*stage*/) {
    AddToSums();
    unsigned over = 0, record_signs = 0, sym = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const unsigned codes = words_[kExpected][i / kGroup] & (kIsFloat ? 0x7F7F'7F7F : ~0U);
      const Row row = rows_[__byte_perm(codes, 0, 0x4440 + i % kGroup)];
      const float larger = fmaxf(fabsf(values_[kActual][i]), fabsf(values_[kExpected][i]));
      over += __float_as_uint(row.allowed - Size(i)) >> 31;
      record_signs |= __float_as_uint(row.record - Size(i));
      sym |= __float_as_uint(fmaf(sym_limit_, larger, -Size(i)));
    }
    LaneFindings findings{static_cast<int>(over)};
    findings.signs.fill(static_cast<int>(record_signs));
    findings.signs[kMaxSymRel] = static_cast<int>(sym);
    return findings;
  }

  // A tile's sums are exact, so those of d follow from the others.
  __device__ __forceinline__ Sums Finish() const {
    const double x = x_, r = r_, xx = xx_, rr = rr_, xr = xr_;
    return {abs_d_, x - r, xx + rr - 2 * xr, x, r, xx, rr, xr};
  }
  __device__ bool SawNonZero(Role /*role*/) const { return false; }

 private:
  static constexpr int kGroups = kItems / kGroup;
  using Integer = std::conditional_t<T::kKind == Kind::kSigned, int, unsigned>;
  using Total = std::conditional_t<kIsFloat, double, Integer>;

  __device__ __forceinline__ float Size(int item) const {
    return fabsf(values_[kActual][item] - values_[kExpected][item]);
  }

  // Also normalizes a bool's bytes to 0 or 1, so that the table's rows still apply.
  __device__ __forceinline__ static void Unpack(unsigned& word, float* out) {
    if constexpr (T::kKind == Kind::kBool) {
      word = (((word & 0x7F7F'7F7F) + 0x7F7F'7F7F) | word) >> 7 & 0x0101'0101;
    }
    if constexpr (kIsFloat) {
#pragma unroll
      for (int i = 0; i < kGroup; i += 2) {
        const float2 two = __half22float2(__nv_cvt_fp8x2_to_halfraw2(word >> 8 * i, __NV_E4M3));
        out[i] = two.x, out[i + 1] = two.y;
      }
    } else {
      // The byte becomes the last bits of 2^23, which is faster than a conversion.
      constexpr unsigned kBias = T::kKind == Kind::kSigned ? 0x80 : 0;
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const unsigned bits = __byte_perm(word ^ kBias * 0x0101'0101, 0x4B00'0000, 0x7440 + i);
        out[i] = __uint_as_float(bits) - (0x1p23F + kBias);
      }
    }
  }

  __device__ __forceinline__ void AddToSums() {
    abs_d_ += run_abs_d_;
    if constexpr (kIsFloat) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const double x = values_[kActual][i], r = values_[kExpected][i];
        x_ += x, r_ += r;
        xx_ = fma(x, x, xx_), rr_ = fma(r, r, rr_), xr_ = fma(x, r, xr_);
      }
    } else {
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        const Integer x = words_[kActual][group], r = words_[kExpected][group], ones = 0x0101'0101;
        x_ = __dp4a(x, ones, x_), r_ = __dp4a(r, ones, r_);
        xx_ = __dp4a(x, x, xx_), rr_ = __dp4a(r, r, rr_), xr_ = __dp4a(x, r, xr_);
      }
    }
  }

  const Plan& plan_;
  const TileThresholds& limits_;
  Row* const rows_;
  unsigned words_[2][kGroups];
  float values_[2][kItems];
  float run_abs_d_ = 0;
  float sym_limit_ = 0;
  std::conditional_t<kIsFloat, double, float> abs_d_ = 0;
  Total x_ = 0, r_ = 0, xx_ = 0, rr_ = 0, xr_ = 0;
};

}  // namespace tensorcmp::cuda
