// These classes keep a lane's sums of two narrow floats, in whatever arithmetic the card is fast
// at.
#pragma once

#include "kernels/cuda/loop.cuh"
#include "kernels/cuda/narrow.cuh"

namespace tensorcmp::cuda {

template <class Actual, class Expected>
class DoubleSums {
 public:
  template <int kCount>
  __device__ __forceinline__ void Add(const unsigned* actual, const unsigned* expected) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const double x = DoubleAt<Actual>(actual, i), r = DoubleAt<Expected>(expected, i), d = x - r;
      sums_[kSumAbsD] += std::fabs(d);
      AddSignedSums({x, r, d}, sums_);  // The compiler drops the sums that Finish does not read.
    }
  }

  __device__ __forceinline__ bool Finish(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kSumTerm; ++i) {
      if (i != kSumD || !kAddsExactly) sums[i] = WarpSum(sums_[i]);
    }
    if constexpr (kAddsExactly) sums[kSumD] = sums[kSumX] - sums[kSumR];
    return true;
  }

 private:
  // A tile of values within f16's range spans at most 53 bits.
  static constexpr bool kAddsExactly = Actual::kMinExponent >= -14 && Expected::kMinExponent >= -14;

  Sums sums_{};
};

// e4m3fn has so few bits that its sums are exact, and that one double holds a step's sums of both d
// and x. Actual comes as f16.
class E4m3Sums {
 public:
  template <int kCount>
  __device__ __forceinline__ void Add(const unsigned* actual, const unsigned* expected) {
    static_assert(kCount * 448 * kShare < 0x1p-10, "x's share must stay below half a unit of d");
    double both = 0, sizes = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const double x = DoubleAt<Type<DType::kF16>>(actual, i),
                   r = DoubleAt<Type<DType::kF8e4m3fn>>(expected, i);
      const double d_and_x = fma(x, 1 + kShare, -r);
      both += d_and_x, sizes += std::fabs(d_and_x);
      xx_ = fma(x, x, xx_), rr_ = fma(r, r, rr_), xr_ = fma(x, r, xr_);
    }
    const auto whole_units = [](double sum) { return (sum + 0x1.8p43) - 0x1.8p43; };
    const double d = whole_units(both);
    d_ += d, x_share_ += both - d, abs_d_ += whole_units(sizes);
  }

  __device__ __forceinline__ bool Finish(Sums& sums) const {
    const double d = WarpSum(d_), x = WarpSum(x_share_) * (1 / kShare);
    const double xx = WarpSum(xx_), rr = WarpSum(rr_), xr = WarpSum(xr_);
    sums = {WarpSum(abs_d_), d, xx + rr - 2 * xr, x, x - d, xx, rr, xr};
    return true;
  }

 private:
  static constexpr double kShare = 0x1p-26;

  double abs_d_ = 0, d_ = 0, x_share_ = 0, xx_ = 0, rr_ = 0, xr_ = 0;
};

// Sums only r and d, from which those of x follow. Actual comes as f16.
class E5m2Sums {
 public:
  // Within this many units in the last place, a difference is exact in f16.
  static constexpr double kNearUlps = 3.5;

  template <int kCount, bool kAreNear = false>
  __device__ __forceinline__ void Add(const unsigned* actual, const unsigned* expected) {
    using F16 = Type<DType::kF16>;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      const unsigned xs = actual[i], rs = HalvesOf<Type<DType::kF8e5m2>>(expected[i / 2], i % 2);
      const unsigned ds =
          WordOf(__hsub2({HalfOf(xs, 0), HalfOf(xs, 1)}, {HalfOf(rs, 0), HalfOf(rs, 1)}));
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const double r = DoubleAt<F16>(&rs, half);
        const double d = kAreNear ? DoubleAt<F16>(&ds, half) : DoubleAt<F16>(&xs, half) - r;
        abs_d_ += std::fabs(d), d_ += d, r_ += r;
        dd_ = fma(d, d, dd_), rr_ = fma(r, r, rr_), rd_ = fma(r, d, rd_);
      }
    }
  }

  __device__ __forceinline__ bool Finish(Sums& sums) const {
    const double d = WarpSum(d_), r = WarpSum(r_);
    const double dd = WarpSum(dd_), rr = WarpSum(rr_), rd = WarpSum(rd_);
    const double xx = rr + (2 * rd + dd), xr = rr + rd;
    sums = {WarpSum(abs_d_), d, dd, r + d, r, xx, rr, xr};
    // Up to the first limit the products add up exactly, as the plain sums always do.
    return rr + dd < 0x1p19 || 64 * fmin(xx, std::fabs(xr)) >= rr + dd;
  }

 private:
  double abs_d_ = 0, d_ = 0, r_ = 0, dd_ = 0, rr_ = 0, rd_ = 0;
};

// Holds a sum as two floats. Each addition leaves its rounding error in `low`.
struct FloatPair {
  float high = 0, low = 0;

  __device__ __forceinline__ void Add(float value) {
    const float sum = high + value, added = sum - high;
    low += (high - (sum - added)) + (value - added);
    high = sum;
  }

  __device__ __forceinline__ void Add(const FloatPair& other) { Add(other.high), low += other.low; }

  template <bool kIsExact>
  __device__ __forceinline__ void AddProduct(float a, float b) {
    const float product = a * b;
    if constexpr (!kIsExact) low += fmaf(a, b, -product);
    Add(product);
  }

  // Done after every eight terms, this keeps a lane's sum within 5e-12 of its terms' magnitudes.
  __device__ __forceinline__ void Renormalize() {
    const float rest = low;
    low = 0;
    Add(rest);
  }

  __device__ __forceinline__ double Wide() const { return double{high} + low; }
};

// These are a lane's sums on the cards whose fp64 is 32 or 64 times slower than their fp32.
struct SumsInPairs {
  // A flag says that those products fit a float.
  template <bool kAreExactXx, bool kAreExactOfR>
  __device__ __forceinline__ void Add(float x, float r, const FloatPair& d) {
    of[kSumAbsD].Add(fabsf(d.high)), of[kSumAbsD].low += d.high < 0 ? -d.low : d.low;
    of[kSumD].Add(d);
    of[kSumDD].AddProduct<false>(d.high, d.high);
    of[kSumDD].low = fmaf(2 * d.high, d.low, of[kSumDD].low);
    of[kSumX].Add(x), of[kSumR].Add(r);
    of[kSumXX].AddProduct<kAreExactXx>(x, x);
    of[kSumRR].AddProduct<kAreExactOfR>(r, r);
    of[kSumXR].AddProduct<kAreExactOfR>(x, r);
  }

  __device__ __forceinline__ void Add(const FloatPair& x, float r, const FloatPair& d) {
    Add<false, false>(x.high, r, d);
    of[kSumX].low += x.low;
    of[kSumXX].low = fmaf(2 * x.high, x.low, of[kSumXX].low);
    of[kSumXR].low = fmaf(r, x.low, of[kSumXR].low);
  }

  __device__ __forceinline__ void Renormalize() {
#pragma unroll
    for (FloatPair& pair : of) pair.Renormalize();
  }

  FloatPair of[kSumTerm];
};

template <class Actual, class Expected>
class PairSums {
 public:
  template <int kCount>
  __device__ __forceinline__ void Add(const unsigned* actual, const unsigned* expected) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float x = FloatAt<Actual>(actual, i), r = FloatAt<Expected>(expected, i);
      FloatPair d{x};
      d.Add(-r);
      x_bits_ |= __float_as_uint(x), r_bits_ |= __float_as_uint(r);
      pairs_.Add<Actual::kBits <= 16, Expected::kBits <= 16>(x, r, d);
      if (i % 8 == 7) pairs_.Renormalize();
    }
  }

  // Products that have left the range of floats make a sum too small, or not finite.
  __device__ __forceinline__ bool Finish(Sums& sums) const {
    double all = 0;
#pragma unroll
    for (int i = 0; i < kSumTerm; ++i) all += sums[i] = WarpSum(pairs_.of[i].Wide());
    const bool has_x = __any_sync(kAllLanes, x_bits_ << 1 != 0),
               has_r = __any_sync(kAllLanes, r_bits_ << 1 != 0);
    const auto is_sound = [&](Sum sum, bool has_terms) {
      return !kMayUnderflow || !has_terms || std::fabs(sums[sum]) >= 0x1p-90;
    };
    return std::isfinite(all) && is_sound(kSumXX, has_x) && is_sound(kSumRR, has_r) &&
           is_sound(kSumXR, has_x && has_r) && is_sound(kSumDD, sums[kSumAbsD] > 0);
  }

 private:
  static constexpr bool kMayUnderflow = Expected::kMinExponent < -14;

  SumsInPairs pairs_;
  unsigned x_bits_ = 0, r_bits_ = 0;
};

// Only the A100, H100 and B200 generations have fast fp64.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
inline constexpr bool kHasFastFp64 = true;
#else
inline constexpr bool kHasFastFp64 = false;
#endif

// Adds up products of floats. On a card with slow fp64, the caller keeps them within fp32's range.
class ProductSum {
 public:
  __device__ __forceinline__ void Add(float a, float b) {
    if constexpr (kHasFastFp64) {
      wide_ = fma(double{a}, double{b}, wide_);
    } else {
      pair_.AddProduct<false>(a, b);
    }
  }

  __device__ __forceinline__ void AddFourthPower(float a) {
    if constexpr (kHasFastFp64) {
      const double square = double{a} * a;
      wide_ = fma(square, square, wide_);
    } else {
      const float square = a * a;
      pair_.AddProduct<false>(square, square);
      pair_.low = fmaf(2 * square, fmaf(a, a, -square), pair_.low);
    }
  }

  // It is called after every eight terms.
  __device__ __forceinline__ void Renormalize() {
    if constexpr (!kHasFastFp64) pair_.Renormalize();
  }

  // Returns the sum, and starts again.
  __device__ __forceinline__ double Take() {
    const double sum = kHasFastFp64 ? wide_ : pair_.Wide();
    *this = {};
    return sum;
  }

 private:
  double wide_ = 0;
  FloatPair pair_;
};

template <class Actual, class Expected>
using FastFp64Sums = std::conditional_t<
    Expected::kType == DType::kF8e4m3fn, E4m3Sums,
    std::conditional_t<Expected::kType == DType::kF8e5m2, E5m2Sums, DoubleSums<Actual, Expected>>>;

template <class Actual, class Expected>
using NarrowSums =
    std::conditional_t<kHasFastFp64, FastFp64Sums<Actual, Expected>, PairSums<Actual, Expected>>;

}  // namespace tensorcmp::cuda
