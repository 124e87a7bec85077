// Reads four neighbouring elements of any pair that is not complex, with one load for each operand
// where their types allow. The loops that have no tuned kernels share it.
#pragma once

#include "kernels/cuda/loop.cuh"
#include "kernels/rules/general.h"

namespace tensorcmp::cuda {

// A warp reads this many elements at a time.
inline constexpr int kWarpElements = kWarp * kGroup;

// A lane asks for the elements this far ahead to be brought into the L2 cache.
inline constexpr int kAheadElements = 8 * kWarpElements;

__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
}

struct GroupValues {
  ScaledValues items[kGroup] = {};
  unsigned masked = 0;  // Each item that is masked, or lies past the job's end, has a bit.

  __device__ __forceinline__ bool counts(int i) const { return (masked >> i & 1) == 0; }
  __device__ __forceinline__ GeneralValues At(int i) const {
    const Values v{items[i].x, items[i].r, items[i].d};
    return {v, {}, v, items[i].step};
  }
};

// These two decode any type. Inlined wherever they are used, they would make the kernels spill.
__device__ __noinline__ inline ScaledValues ReadOne(const Job& job, int position) {
  const GeneralValues g = ValuesAt(job.plan, job.data, position);
  return {g.real.x, g.real.r, g.real.d, g.step};
}

__device__ __noinline__ inline double ReadScale(const Job& job, int role, int block) {
  return LoadValue(job.plan.general.codes[role], job.data[role], block);
}

class GroupReader {
 public:
  __device__ explicit GroupReader(const Job& job) : job_(job), plan_(job.plan) {
    const OperandTypes& types = plan_.types;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      is_quick_ &= VisitQuick(types.of[side], [](auto /*type*/) {});
      const int shift = types.Shift(ScaleOf(side)), zero_shift = types.Shift(ZeroPointOf(side));
      is_quick_ &=
          (shift < 0 || 1 << shift >= kGroup) && (zero_shift < 0 || 1 << zero_shift >= kGroup);
    }
  }

  // `position` is a multiple of four.
  __device__ __forceinline__ GroupValues Read(int position) const {
    GroupValues group;
    if (is_quick_ && position + kGroup <= job_.count) {
      ReadQuickly(position, group);
    } else {
      ReadSingly(position, group);
    }
    if (!plan_.is_masked) return group;
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (group.counts(i) && IsMasked(plan_, job_.data, position + i, group.At(i).whole))
        group.masked |= 1U << i;
    }
    return group;
  }

  __device__ __forceinline__ double ScaleAt(int role, int position) const {
    const int block = position >> plan_.types.Shift(role);
    if (plan_.types.of[role] == DType::kF32) return LoadAs<float>(job_.data[role], block);
    return ReadScale(job_, role, block);
  }

 private:
  // Returns whether the type is among the usual ones, and has been visited.
  template <class Visit>
  __device__ __forceinline__ static bool VisitQuick(DType type, const Visit& visit) {
    const auto is = [&]<class T>(T t) { return type == T::kType && (visit(t), true); };
    return is(Type<DType::kF32>{}) || is(Type<DType::kBf16>{}) || is(Type<DType::kF16>{}) ||
           is(Type<DType::kI8>{}) || is(Type<DType::kF64>{}) || is(Type<DType::kF8e4m3fn>{}) ||
           is(Type<DType::kU8>{});
  }

  __device__ __forceinline__ void ReadSingly(int position, GroupValues& group) const {
#pragma unroll 1
    for (int i = 0; i < kGroup; ++i) {
      const bool exists = position + i < job_.count;
      const ScaledValues item = exists ? ReadOne(job_, position + i) : ScaledValues{};
      group.masked |= exists ? 0 : 1U << i;
#pragma unroll
      for (int j = 1; j < kGroup; ++j) group.items[j - 1] = group.items[j];
      group.items[kGroup - 1] = item;
    }
  }

  __device__ __forceinline__ void ReadQuickly(int position, GroupValues& group) const {
    double units[2][kGroup], scales[2] = {1, 1};
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      VisitQuick(plan_.types.of[side], [&]<class T>(T) {
        const auto* from = reinterpret_cast<const Group<T>*>(job_.data[side]) + position / kGroup;
        const Group<T> loaded = *from;
        if (position + kAheadElements < job_.count) Prefetch(from + kAheadElements / kGroup);
#pragma unroll
        for (int i = 0; i < kGroup; ++i) units[side][i] = Widen<T>(loaded.bits[i]);
      });
    }
    if (!is_scaled_) {
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        group.items[i] = {units[kActual][i], units[kExpected][i],
                          units[kActual][i] - units[kExpected][i], 0};
      }
      return;
    }
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (!plan_.types.Has(ScaleOf(side))) continue;
      scales[side] = ScaleAt(ScaleOf(side), position) * plan_.general.scalings[side].global_scale;
      if (!plan_.types.Has(ZeroPointOf(side))) continue;
      const double zero_point = ScaleAt(ZeroPointOf(side), position);
#pragma unroll
      for (double& unit : units[side]) unit -= zero_point;
    }
#pragma unroll
    for (int i = 0; i < kGroup; ++i)
      group.items[i] = Scale(plan_, {units[kActual][i], units[kExpected][i]}, scales);
  }

  const Job& job_;
  const Plan& plan_;
  const bool is_scaled_ = plan_.types.is_scaled();
  bool is_quick_ = true;
};

}  // namespace tensorcmp::cuda
