// Brings runs into shared memory in 16-byte loads, and reads a lane's share of them back.
// Kernels that use it have a warp along a block's first dimension.
#pragma once

#include <cuda_pipeline.h>

#include <bit>
#include <cuda/std/utility>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/pairings.h"

namespace tensorcmp::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xFFFF'FFFF;
inline constexpr int kItems = kRunElements / kWarp;
// A lane's items come in groups of four neighbours, so that the warp reads adjacent banks.
inline constexpr int kGroup = 4;

__device__ __forceinline__ int Lane() { return static_cast<int>(threadIdx.x); }

// The kernels that callers wait for have a block for a run, and a thread for each of its elements.
inline constexpr int kRunWarps = kRunElements / kWarp;
__device__ __forceinline__ int ThreadInRun() {
  return static_cast<int>(threadIdx.y) * kWarp + Lane();
}

// Returns the position of one of this lane's items, which go on from run to run. It rises with
// `item`.
__device__ __forceinline__ int Position(int item) {
  return item / kGroup * (kWarp * kGroup) + Lane() * kGroup + item % kGroup;
}

// The warp copies one object, or its first bytes, between global and shared memory.
template <class T>
__device__ __forceinline__ void WarpCopy(T& to, const T& from, size_t bytes = sizeof(T)) {
  static_assert(alignof(T) == sizeof(uint4));
  __syncwarp();
#pragma unroll
  for (size_t first = 0; first * sizeof(uint4) < bytes; first += kWarp) {
    const size_t i = first + Lane();
    if (i * sizeof(uint4) >= bytes) continue;
    reinterpret_cast<uint4*>(&to)[i] = reinterpret_cast<const uint4*>(&from)[i];
  }
  __syncwarp();
}

// Returns the job that a tile belongs to, in global memory.
__device__ __forceinline__ const Job& JobOf(const Scratch& scratch, int tile) {
  if (scratch.tile_jobs != nullptr) return scratch.jobs[scratch.tile_jobs[tile]];
  int job = 0;
#pragma unroll
  for (const int end : scratch.job_ends) job += tile >= end;
  return scratch.jobs[job];
}

template <class T>
struct alignas(T::kBytes* kGroup < kLoadBytes ? T::kBytes * kGroup : kLoadBytes) Group {
  typename T::Bits bits[kGroup];
};

template <class T>
__device__ __forceinline__ void WidenItems(const std::byte* operand, int first,
                                           double (&out)[kItems]) {
#pragma unroll
  for (int item = 0; item < kItems; item += kGroup) {
    const Group<T> group =
        reinterpret_cast<const Group<T>*>(operand)[Position(first + item) / kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) out[item + i] = Widen<T>(group.bits[i]);
  }
}

// A format tells the kernel its types. This one fixes them, with an f64 bound if there is one.
template <class Actual, class Expected, bool kBounded>
struct TunedFormat {
  static constexpr bool kIsMasked = false;
  static constexpr bool kHasBound = kBounded;
  static constexpr bool kMayBeNonFinite = Actual::kKind == Kind::kFloat;
  static constexpr bool kMayBeF64 = Expected::kType == DType::kF64;
  static constexpr bool kMayBeBitwise = Actual::kType == Expected::kType;
  // Says whether quotients tie often enough to pay for TieMargin in the fast loop.
  static constexpr bool kTiesOften = Actual::kBits <= 16 && Expected::kBits <= 16;
  // A pairing that has neither of these fast loops takes the exact one for every run.
  static constexpr bool kIsBytes = Actual::kBits == 8 && Actual::kType == Expected::kType;
  static constexpr bool kIsFloats = !kIsBytes && Actual::kKind == Kind::kFloat && !kMayBeF64;
  using ActualType = Actual;
  using ExpectedType = Expected;
  static constexpr int kActualBytes = Actual::kBytes, kExpectedBytes = Expected::kBytes;

  __device__ static OperandTypes Types(const Plan& /*plan*/) {
    return {{Actual::kType, Expected::kType, DType::kF64}, kHasBound ? 3 : 2};
  }
};

// This format takes the types from the plan, and leaves room for the widest.
template <bool kBounded>
struct SharedFormat {
  static constexpr bool kIsMasked = false;
  static constexpr bool kHasBound = kBounded;
  static constexpr bool kMayBeNonFinite = true;
  static constexpr bool kMayBeF64 = true;
  static constexpr bool kMayBeBitwise = !kBounded;
  static constexpr bool kTiesOften = false;
  static constexpr bool kIsBytes = false, kIsFloats = false;
  static constexpr int kActualBytes = 8, kExpectedBytes = 8;

  __device__ static OperandTypes Types(const Plan& plan) { return plan.types; }
};

// This format only gives a stage its room, for a loop that takes its types from the plan.
template <int kMostActualBytes, int kMostExpectedBytes>
struct SizedFormat {
  static constexpr bool kIsMasked = false, kHasBound = false;
  static constexpr int kActualBytes = kMostActualBytes, kExpectedBytes = kMostExpectedBytes;
};

// This one is for quantized pairs, whose actual may have two elements in a byte.
using ScaledFormat = SizedFormat<1, 4>;

// Masked plans have kernels of their own, so that the others pay nothing for masks.
template <class Format>
struct MaskedFormat : Format {
  static constexpr bool kIsMasked = true;
};

template <class Format>
inline constexpr int kRunBytes =
    kRunElements * (Format::kActualBytes + Format::kExpectedBytes + (Format::kHasBound ? 8 : 0));

// A stage holds some runs of each operand in shared memory.
template <class Format, int kRunCount>
struct alignas(kLoadBytes) Stage {
  static constexpr int kRuns = kRunCount, kElements = kRuns * kRunElements;
  static constexpr bool kMayBePacked = std::is_same_v<Format, ScaledFormat>;
  static constexpr int kOperands = Format::kHasBound ? 3 : 2;
  static constexpr int kExpectedAt = Format::kActualBytes * kElements;
  static constexpr int kBoundAt = kExpectedAt + Format::kExpectedBytes * kElements;
  static constexpr bool kIsMasked = Format::kIsMasked;
  static constexpr int kMaskAt = kRuns * kRunBytes<Format>;

  std::byte bytes[kMaskAt + (kIsMasked ? kElements : 0)];

  __device__ std::byte* Operand(int role) {
    if (role == kMask) return bytes + kMaskAt;
    return bytes + (role == kActual ? 0 : role == kExpected ? kExpectedAt : kBoundAt);
  }

  __device__ __forceinline__ Element ElementAt(const OperandTypes& types, int64_t first,
                                               int position) {
    return LoadElement(types, {Operand(kActual), Operand(kExpected), Operand(kBound)}, first,
                       position);
  }

  __device__ __forceinline__ Values ValuesOf(const OperandTypes& types, int item) {
    return Decode(types, ElementAt(types, 0, Position(item)));
  }

  __device__ __forceinline__ void Clear(const OperandTypes& types, int item) {
#pragma unroll
    for (int role = 0; role < kOperands; ++role) {
      VisitType(types.of[role], [&](auto t) {
        reinterpret_cast<typename decltype(t)::Bits*>(Operand(role))[Position(item)] = 0;
      });
    }
  }

  // Decodes this lane's items of one run, from the item `first` on. It does not set same_bits.
  __device__ __forceinline__ void Read(const OperandTypes& types, int first,
                                       Values (&items)[kItems]) {
    double wide[kLoopRoles][kItems] = {};
#pragma unroll
    for (int role = 0; role < kOperands; ++role) {
      VisitType(types.of[role],
                [&](auto t) { WidenItems<decltype(t)>(Operand(role), first, wide[role]); });
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const double x = wide[kActual][i], r = wide[kExpected][i];
      items[i] = {x, r, x - r, wide[kBound][i]};
    }
    if (!HasWideIntegers(types)) return;
#pragma unroll 1
    for (int i = 0; i < kItems; ++i) {
      const double exact = ValuesOf(types, first + i).d;
#pragma unroll
      for (int j = 0; j < kItems; ++j) items[j].d = j == i ? exact : items[j].d;
    }
  }
};

// A scan takes its tile one step at a time.
template <class Format>
using Step = Stage<Format, std::bit_ceil<unsigned>((kLeastStepBytes - 1) / kRunBytes<Format> + 1)>;

// Copies a job's elements into stages, in order. Beyond the job's end it writes zeros, which match
// under every rule and add nothing to any sum.
template <class StageType>
class StageLoader {
 public:
  // Loads the elements in [start, end). `end` must be the end of a stage or of the job.
  __device__ StageLoader(const Job& job, const OperandTypes& types, int start, int end)
      : is_packed_(StageType::kMayBePacked && job.plan.general.codes[kActual].bits < 8),
        has_mask_(StageType::kIsMasked && job.plan.types.Has(kMask)),
        types_(types),
        left_(end - start) {
    ForEachOperand([&](int role, const auto& bytes) {
      from_[role] = job.data[role] + (bytes(start) + Lane() * kLoadBytes);
    });
  }

  // Starts to copy the next elements, if there are any, as one group for __pipeline_wait_prior.
  __device__ __forceinline__ void Fetch(StageType& stage) {
    if (left_ >= kElements) {
      FetchWhole(stage);
    } else if (left_ > 0) {
      FetchTail(stage);
    }
    left_ -= kElements;
    __pipeline_commit();
  }

 private:
  static constexpr int kElements = StageType::kElements;

  // Calls visit(role, bytes), where bytes(count) is what so many of its elements take.
  template <class Visit>
  __device__ __forceinline__ void ForEachOperand(const Visit& visit) const {
#pragma unroll
    for (int role = 0; role < StageType::kOperands; ++role) {
      if (role >= types_.count) continue;
      const int size = ElementBytes(types_.of[role]), packed = role == kActual && is_packed_;
      visit(role, [=](int count) { return (count * size + packed) >> packed; });
    }
    if (has_mask_) visit(kMask, [](int count) { return count; });
  }

  __device__ __forceinline__ void FetchWhole(StageType& stage) {
    ForEachOperand([&](int role, const auto& bytes) {
      std::byte* to = stage.Operand(role) + Lane() * kLoadBytes;
      for (int at = 0; at < bytes(kElements); at += kWarp * kLoadBytes) {
        if (bytes(kElements) >= kWarp * kLoadBytes || Lane() * kLoadBytes < bytes(kElements)) {
          __pipeline_memcpy_async(to + at, from_[role] + at, kLoadBytes);
        }
      }
      from_[role] += bytes(kElements);
    });
  }

  __device__ __forceinline__ void FetchTail(StageType& stage) const {
    ForEachOperand([&](int role, const auto& bytes) {
      std::byte* to = stage.Operand(role) + Lane() * kLoadBytes;
#pragma unroll 1
      for (int at = 0; at + Lane() * kLoadBytes < bytes(kElements); at += kWarp * kLoadBytes) {
        const int valid = bytes(left_) - at - Lane() * kLoadBytes;
        if (valid >= kLoadBytes) {
          __pipeline_memcpy_async(to + at, from_[role] + at, kLoadBytes);
          continue;
        }
        *reinterpret_cast<uint4*>(to + at) = {};
#pragma unroll 1
        for (int i = 0; i < valid; ++i) to[at + i] = from_[role][at + i];
      }
    });
  }

  const bool is_packed_;  // This says it of actual.
  const bool has_mask_;
  const OperandTypes types_;
  std::array<const std::byte*, kMask + 1> from_{};  // Points at this lane's next load.
  int left_;
};

// Calls begin() once the first step is on its way, and then visit(step, start) for each of the
// tile's steps, while the next one is fetched.
template <class StepType, class Begin, class Visit>
__device__ __forceinline__ void ForEachStep(const Job& job, const OperandTypes& types, int tile,
                                            StepType (&steps)[2], const Begin& begin,
                                            const Visit& visit) {
  int start = (tile - job.first_tile) * kTileElements;
  const int end = min(start + kTileElements, job.count);
  StageLoader<StepType> loader(job, types, start, end);
  StepType *current = &steps[0], *next = &steps[1];
  loader.Fetch(*current);
  begin();
#pragma unroll 1
  for (; start < end; start += StepType::kElements) {
    loader.Fetch(*next);
    __pipeline_wait_prior(1);
    __syncwarp();
    visit(*current, start);
    __syncwarp();
    ::cuda::std::swap(current, next);
  }
}

}  // namespace tensorcmp::cuda
