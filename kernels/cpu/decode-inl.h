// Widens elements to vectors of doubles. scan.cc includes it once for each instruction set.
#if defined(TENSORCMP_DECODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_DECODE_INL
#undef TENSORCMP_DECODE_INL
#else
#define TENSORCMP_DECODE_INL
#endif

#include <hwy/highway.h>

#include "kernels/partial.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Vec = hn::Vec<Doubles>;
using Mask = hn::Mask<Doubles>;
inline constexpr Doubles kDoubles;
inline constexpr int kLanes = hn::MaxLanes(kDoubles);

// As many lanes of T as a vector has doubles, read as bytes since files have any alignment.
template <class T>
HWY_INLINE auto LoadLanes(const std::byte* data) {
  const hn::Rebind<T, Doubles> lanes;
  const hn::Repartition<uint8_t, decltype(lanes)> bytes;
  return hn::BitCast(lanes, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(data)));
}

template <class T>
HWY_INLINE auto LoadSmallFloats(const std::byte* data) {
  using Small = SmallFloat<T>;
  const hn::Rebind<int32_t, Doubles> words;
  const hn::Rebind<float, Doubles> floats;
  const auto word = [&](uint32_t value) { return hn::Set(words, static_cast<int32_t>(value)); };
  constexpr auto kStep = static_cast<float>(PowerOfTwo(T::kMinExponent - T::kFractionBits));

  const auto bits = hn::PromoteTo(words, LoadLanes<typename T::Bits>(data));
  const auto magnitude = hn::And(bits, word(Small::kMagnitudeBits));
  const auto shifted = hn::ShiftLeft<Small::kShiftToF32>(magnitude);
  const auto normal = hn::Add(shifted, word((126 + T::kMinExponent) << 23));
  const auto subnormal = hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, kStep));
  auto wide = hn::IfThenElse(hn::Lt(magnitude, word(1 << T::kFractionBits)),
                             hn::BitCast(words, subnormal), normal);
  wide = hn::IfThenElse(hn::Lt(magnitude, word(Small::kFirstSpecial)), wide,
                        hn::Or(shifted, word(0x7F80'0000)));
  return hn::BitCast(floats, hn::Or(wide, hn::ShiftLeft<32 - T::kBits>(hn::Xor(bits, magnitude))));
}

// The vector form of Widen, for the elements from `position` on.
template <class T>
HWY_INLINE Vec LoadWide(const std::byte* operand, int position) {
  using Bits = typename T::Bits;
  using Integer = std::conditional_t<T::kKind == Kind::kSigned, std::make_signed_t<Bits>, Bits>;
  const std::byte* data = operand + ptrdiff_t{position} * T::kBytes;
  const hn::Rebind<int32_t, Doubles> words;
  const hn::Rebind<float, Doubles> floats;
  constexpr bool kHasF16 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

  if constexpr (T::kKind != Kind::kFloat) {
    const auto integers = LoadLanes<Integer>(data);
    if constexpr (T::kBits == 64) {
      return hn::ConvertTo(kDoubles, integers);
    } else if constexpr (T::kBits == 32) {
      return hn::PromoteTo(kDoubles, integers);
    } else if constexpr (T::kKind == Kind::kBool) {
      return hn::PromoteTo(kDoubles, hn::Min(hn::PromoteTo(words, integers), hn::Set(words, 1)));
    } else {
      return hn::PromoteTo(kDoubles, hn::PromoteTo(words, integers));
    }
  } else if constexpr (T::kType == DType::kF64) {
    return LoadLanes<double>(data);
  } else if constexpr (T::kType == DType::kF32) {
    return hn::PromoteTo(kDoubles, LoadLanes<float>(data));
  } else if constexpr (T::kType == DType::kBf16) {
    return hn::PromoteTo(kDoubles, hn::PromoteTo(floats, LoadLanes<hwy::bfloat16_t>(data)));
  } else if constexpr (T::kType == DType::kF16 && kHasF16) {
    return hn::PromoteTo(kDoubles, hn::PromoteTo(floats, LoadLanes<hwy::float16_t>(data)));
  } else {
    return hn::PromoteTo(kDoubles, LoadSmallFloats<T>(data));
  }
}

template <class T>
void WidenRun(const std::byte* operand, double* out) {
  for (int i = 0; i < kRunElements; i += kLanes) {
    hn::Store(LoadWide<T>(operand, i), kDoubles, out + i);
  }
}

// One run as doubles, for every step that is not compiled per pairing.
struct DecodedRun {
  alignas(HWY_ALIGNMENT) double x[kRunElements];
  alignas(HWY_ALIGNMENT) double r[kRunElements];
  alignas(HWY_ALIGNMENT) double d[kRunElements];
  alignas(HWY_ALIGNMENT) double b[kRunElements];

  void Fill(const OperandTypes& types, const ByRole<const std::byte*>& data) {
    const ByRole<double*> outs = {x, r, b};
    for (int role = 0; role < types.count; ++role) {
      VisitType(types.of[role], [](auto t) { return &WidenRun<decltype(t)>; })(data[role],
                                                                               outs[role]);
    }
    for (int i = 0; i < kRunElements; i += kLanes) {
      hn::Store(hn::Sub(hn::Load(kDoubles, x + i), hn::Load(kDoubles, r + i)), kDoubles, d + i);
    }
    if (!HasWideIntegers(types)) return;
    for (int i = 0; i < kRunElements; ++i) {
      const bool maybe_rounded = std::fabs(x[i]) >= 0x1p53 || std::fabs(r[i]) >= 0x1p53;
      if (maybe_rounded) d[i] = Decode(types, LoadElement(types, data, 0, i)).d;
    }
  }

  Values At(int i, bool has_bound) const { return {x[i], r[i], d[i], has_bound ? b[i] : 0}; }
  // Zeros match under every rule and add nothing to any sum.
  void Clear(int i) { x[i] = r[i] = d[i] = b[i] = 0; }
};

// Calls visit(position + lane) for each lane that is set.
template <class Visit>
HWY_INLINE void ForEachLane(Mask mask, int position, const Visit& visit) {
  for (uint64_t lanes = hn::BitsFromMask(kDoubles, mask); lanes != 0; lanes &= lanes - 1) {
    visit(position + static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero64(lanes)));
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
