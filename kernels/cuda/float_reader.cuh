// Reads a lane's neighbouring elements as floats, in types that only the plan knows. It lets one
// kernel serve every pairing of the floats that have at most 32 bits.
#pragma once

#include "kernels/cuda/mask.cuh"
#include "kernels/cuda/narrow.cuh"

namespace tensorcmp::cuda {

// It has room for the widest of those types.
using FloatsFormat = SizedFormat<4, 4>;

inline bool HasNarrowFloats(const Plan& plan) {
  return !plan.is_general && std::ranges::all_of(kSides, [&](Role side) {
    return IsFloat(plan.types.of[side]) && Info(plan.types.of[side]).bits <= 32;
  });
}

template <class T, int kCount>
struct alignas(T::kBytes* kCount < kLoadBytes ? T::kBytes * kCount : kLoadBytes) Neighbours {
  unsigned words[T::kBytes * kCount / 4];
};

// `first` is a multiple of kCount.
template <int kCount>
__device__ __forceinline__ void ReadFloats(DType type, const std::byte* operand, int first,
                                           float (&out)[kCount]) {
  const auto widen = [&]<class T>(T) {
    const auto loaded = reinterpret_cast<const Neighbours<T, kCount>*>(
        operand)[static_cast<unsigned>(first) / kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      out[i] = FloatAt<T>(loaded.words, i);
      if (kHalvesHideNan<T> && fabsf(out[i]) > 448) out[i] = kNotANumber;
    }
  };
  if (type == DType::kF32) {
    widen(Type<DType::kF32>{});
  } else if (type == DType::kBf16) {
    widen(Type<DType::kBf16>{});
  } else if (type == DType::kF16) {
    widen(Type<DType::kF16>{});
  } else if (type == DType::kF8e4m3fn) {
    widen(Type<DType::kF8e4m3fn>{});
  } else {
    widen(Type<DType::kF8e5m2>{});
  }
}

// This is IsMasked for neighbours.
class FloatMasker {
 public:
  __device__ explicit FloatMasker(const Job& job) : job_(job) {
    ignore_x_ = __double2float_rd(job.plan.ignore_below[kActual]);
    ignore_r_ = __double2float_rd(job.plan.ignore_below[kExpected]);
  }

  // Returns a bit for each item that is masked, or lies past the job's end.
  template <int kCount>
  __device__ __forceinline__ unsigned LeftOut(int first, const float (&x)[kCount],
                                              const float (&r)[kCount]) const {
    const int existing = min(max(job_.count - first, 0), kCount);
    unsigned items = (1U << kCount) - (1U << existing);
    if (!job_.plan.is_masked) return items;
#pragma unroll
    for (int i = 0; i < kCount; ++i) items |= x[i] <= ignore_x_ && r[i] <= ignore_r_ ? 1U << i : 0;
    if (!job_.plan.types.Has(kMask)) return items;
    const std::byte* mask = job_.data[kMask] + first;
    if (existing < kCount) {
#pragma unroll 1
      for (int i = 0; i < existing; ++i) items |= mask[i] == std::byte{0} ? 1U << i : 0;
      return items;
    }
#pragma unroll
    for (int i = 0; i < kCount; i += 4) items |= ZeroBytes(LoadAs<uint32_t>(mask + i, 0)) << i;
    return items;
  }

 private:
  const Job& job_;
  float ignore_x_, ignore_r_;
};

}  // namespace tensorcmp::cuda
