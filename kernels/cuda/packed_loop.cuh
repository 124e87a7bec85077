// This fast loop takes two operands of one 16-bit float type, and first screens them in that type,
// two at a time. So few bits cannot tell a near tie from a new extremum, nor count mismatches, so a
// step that has either goes on to the screen in fp32.
#pragma once

#include <cuda_bf16.h>

#include "kernels/cuda/float_loop.cuh"

namespace tensorcmp::cuda {

// Turing has no packed minimum or maximum, and no bf16 arithmetic.
#if __CUDA_ARCH__ >= 800
template <class Format>
inline constexpr bool kHasPackedLoop =
    Format::kIsFloats && Format::kActualBytes == 2 && Format::kExpectedBytes == 2;
#else
template <class Format>
inline constexpr bool kHasPackedLoop = false;
#endif

template <class Format>
class PackedLoop : public FloatLoop<Format> {
  using Base = FloatLoop<Format>;
  using T = typename Format::ActualType;
  static_assert(T::kType == Format::ExpectedType::kType);
  static constexpr bool kIsBf16 = T::kType == DType::kBf16;
  using Two = std::conditional_t<kIsBf16, __nv_bfloat162, __half2>;

 public:
  // These mean what ScreenLimits do.
  struct alignas(kLoadBytes) Limits {
    Two abs, rel, sym, ulp, ulp_floor, base, slope;
  };
  struct Storage : Base::Storage {
    Limits packed;
  };

  __device__ PackedLoop(const Plan& plan, const TileThresholds& limits, Storage& storage)
      : Base(plan, limits, storage), packed_(storage.packed) {}

  __device__ __forceinline__ void Prepare() {
    const ScreenLimits wide = Base::LimitsOf(/*counts=*/false);
    const float margin = Base::MayRound() ? 1 - kRoundoff : 1;
    const auto below = [&](float limit) { return Twice(__fmul_rd(limit, margin)); };
    const Two infinity = Of(kExponents);
    // Infinity times zero is NaN, whose sign is clear: nothing raises such an extremum.
    Limits own{.abs = below(wide.abs),
               .rel = this->limits_.thresholds[kMaxRel] < kInfinity ? below(wide.rel) : infinity,
               .sym = below(wide.sym),
               .ulp = below(wide.ulp),
               .ulp_floor = Twice(static_cast<float>(this->plan_.ulp.floor)),
               .base = below(wide.base),
               .slope = below(wide.slope)};
    // The test against the base is strict, so without a base the test of maxRel stands in for it.
    if (Word(own.base) == 0) own.rel = __hmin2(own.rel, own.slope), own.base = infinity;
    __syncwarp();
    if (Lane() == 0) packed_ = own;
    __syncwarp();
    misses_ = this->plan_.test == ElementTest::kBits ? kMostMisses : 0;
    is_base_prepared_ = false;
  }

  __device__ __forceinline__ bool IsClear() {
    if (misses_ < kMostMisses && __all_sync(kAllLanes, IsPlainlyClear())) {
      misses_ = 0;
      return true;
    }
    ++misses_;
    if (!is_base_prepared_) Base::Prepare(), is_base_prepared_ = true;
    return Base::IsClear();
  }

  __device__ bool counts() const { return misses_ > 0 && Base::counts(); }

 private:
  static constexpr float kRoundoff = kIsBf16 ? 0x1p-8 : 0x1p-11;
  static constexpr unsigned kSigns = 0x8000'8000;
  static constexpr unsigned kExponents = kIsBf16 ? 0x7F80'7F80 : 0x7C00'7C00;
  // After so many steps in a row, the rest of the tile is not worth screening twice.
  static constexpr int kMostMisses = 2;

  __device__ __forceinline__ static Two Of(unsigned word) { return reinterpret_cast<Two&>(word); }
  __device__ __forceinline__ static unsigned Word(Two two) {
    return reinterpret_cast<unsigned&>(two);
  }
  // An instruction takes the size of an f16 operand for free, but not that of a bf16 one.
  __device__ __forceinline__ static Two Size(Two two) {
    return kIsBf16 ? Of(Word(two) & ~kSigns) : __habs2(two);
  }
  __device__ __forceinline__ static Two MinusSize(Two two) {
    return kIsBf16 ? Of(Word(two) | kSigns) : __hneg2(__habs2(two));
  }
  // It rounds towards zero.
  __device__ __forceinline__ static Two Twice(float value) {
    if constexpr (kIsBf16) {
      return __bfloat162bfloat162(__float2bfloat16_rz(value));
    } else {
      return __half2half2(__float2half_rz(value));
    }
  }

  // Rounding keeps the sign of a fused result, and cannot carry it past the base.
  __device__ __forceinline__ bool IsPlainlyClear() const {
    const auto& items = this->items_;
    Two lowest = Of(0), least_slack = Of(0);
    unsigned signs = 0;
#pragma unroll
    for (int i = 0; i < items.actual.kCount; ++i) {
      const Two x = Of(items.actual.words[i]), r = Of(items.expected.words[i]);
      const Two minus_d = MinusSize(__hsub2(x, r));
      const auto slack = [&](Two limit, Two of) { return __hfma2(limit, of, minus_d); };
      lowest = __hmin2_nan(lowest, minus_d);
      least_slack = __hmin2(least_slack, slack(packed_.slope, Size(r)));
      signs |= Word(slack(packed_.rel, Size(r))) |
               Word(slack(packed_.sym, __hmax2(Size(x), Size(r)))) |
               Word(slack(packed_.ulp, __hmax2(Of(Word(r) & kExponents), packed_.ulp_floor)));
    }
    return (signs & kSigns) == 0 && __hbge2(lowest, MinusSize(packed_.abs)) &&
           __hbgt2(least_slack, MinusSize(packed_.base));
  }

  Limits& packed_;
  int misses_ = 0;
  bool is_base_prepared_ = false;
};

}  // namespace tensorcmp::cuda
