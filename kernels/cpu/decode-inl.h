// Decodes one run to floats or doubles. Every -inl.h is included once for each instruction set.
#if defined(TENSORCMP_DECODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_DECODE_INL
#undef TENSORCMP_DECODE_INL
#else
#define TENSORCMP_DECODE_INL
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include "kernels/reduce/partial.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Vec = hn::Vec<Doubles>;
using Mask = hn::Mask<Doubles>;
inline constexpr Doubles kDoubles;
inline constexpr int kLanes = hn::MaxLanes(kDoubles);

HWY_INLINE Vec Splat(double value) { return hn::Set(kDoubles, value); }

// Loads as many lanes of T as D has. It reads them as bytes, since files have any alignment.
template <class T, class D>
HWY_INLINE auto LoadLanes(D /*tag*/, const void* data, int position) {
  const hn::Rebind<T, D> lanes;
  const hn::Repartition<uint8_t, decltype(lanes)> bytes;
  return hn::BitCast(lanes,
                     hn::LoadU(bytes, static_cast<const uint8_t*>(data) + position * sizeof(T)));
}

HWY_INLINE Vec LoadAt(const double* values, int i) { return hn::Load(kDoubles, values + i); }

template <class T, class D>
HWY_INLINE auto WidenSmallFloats(D floats, const std::byte* data, int position) {
  using Small = SmallFloat<T>;
  const hn::RebindToSigned<D> words;
  const auto word = [&](uint32_t value) { return hn::Set(words, static_cast<int32_t>(value)); };
  constexpr auto kStep = static_cast<float>(PowerOfTwo(T::kMinExponent - T::kFractionBits));

  const auto bits = hn::PromoteTo(words, LoadLanes<typename T::Bits>(floats, data, position));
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

// Either fp8 type is an f16 with fewer bits, which x86 converts in one instruction.
template <class T, class D>
HWY_INLINE auto WidenThroughF16(D floats, const std::byte* data, int position) {
  const hn::Rebind<int16_t, D> words;
  const auto word = [&](int value) HWY_ATTR { return hn::Set(words, static_cast<int16_t>(value)); };
  const auto widen = [&](auto bits) HWY_ATTR {
    return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  };
  const auto bytes = hn::PromoteTo(words, LoadLanes<int8_t>(floats, data, position));
  if constexpr (T::kType == DType::kF8e5m2) return widen(hn::ShiftLeft<8>(bytes));
  // Only a NaN's magnitude carries into the highest bit of the exponent.
  const auto bits = hn::And(hn::ShiftLeft<7>(bytes), word(0xBF80));
  return hn::Mul(widen(hn::OrAnd(bits, hn::Add(bits, word(0x80)), word(0x4000))),
                 hn::Set(floats, 256));
}

template <class D>
HWY_INLINE auto WidenBf16(D floats, const std::byte* data, int position) {
  if constexpr (hn::MaxLanes(floats) == 8) {  // One shuffle does the work of two slower steps.
    const hn::Repartition<uint8_t, D> bytes;
    alignas(32) static constexpr uint8_t kOrder[32] = {
        128, 128, 0, 1, 128, 128, 2,  3,  128, 128, 4,  5,  128, 128, 6,  7,
        128, 128, 8, 9, 128, 128, 10, 11, 128, 128, 12, 13, 128, 128, 14, 15};
    const auto* from = reinterpret_cast<const uint8_t*>(data) + ptrdiff_t{2} * position;
    return hn::BitCast(
        floats, hn::TableLookupBytesOr0(hn::LoadDup128(bytes, from), hn::Load(bytes, kOrder)));
  } else {
    return hn::PromoteTo(floats, LoadLanes<hwy::bfloat16_t>(floats, data, position));
  }
}

// Vectorizes Widen for the elements from `position` on. D's lanes must be able to hold them.
template <class T, class D>
HWY_INLINE hn::Vec<D> LoadWide(D tag, const std::byte* data, int position) {
  using Bits = typename T::Bits;
  using Integer = std::conditional_t<T::kKind == Kind::kSigned, std::make_signed_t<Bits>, Bits>;
  constexpr bool kHasF16 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

  if constexpr (!FitsFloat(T::kType)) {
    if constexpr (T::kKind == Kind::kFloat) {
      return LoadLanes<double>(tag, data, position);
    } else if constexpr (T::kBits == 64) {
      return hn::ConvertTo(tag, LoadLanes<Integer>(tag, data, position));
    } else {
      return hn::PromoteTo(tag, LoadLanes<Integer>(tag, data, position));
    }
  } else if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    return hn::PromoteTo(tag, LoadWide<T>(hn::Rebind<float, D>(), data, position));
  } else if constexpr (T::kKind != Kind::kFloat) {
    const hn::RebindToSigned<D> words;
    const auto integers = hn::PromoteTo(words, LoadLanes<Integer>(tag, data, position));
    return hn::ConvertTo(tag,
                         T::kKind == Kind::kBool ? hn::Min(integers, hn::Set(words, 1)) : integers);
  } else if constexpr (T::kType == DType::kF32) {
    return LoadLanes<float>(tag, data, position);
  } else if constexpr (T::kType == DType::kBf16) {
    return WidenBf16(tag, data, position);
  } else if constexpr (T::kType == DType::kF16 && kHasF16) {
    return hn::PromoteTo(tag, LoadLanes<hwy::float16_t>(tag, data, position));
  } else if constexpr (kHasF16) {
    return WidenThroughF16<T>(tag, data, position);
  } else {
    return WidenSmallFloats<T>(tag, data, position);
  }
}

template <class Number>
using Widener = void (*)(const std::byte* data, Number* out);

template <class T, class Number>
void WidenRun(const std::byte* data, Number* out) {
  const hn::ScalableTag<Number> tag;
  HWY_UNROLL(4)
  for (int i = 0; i < kRunElements; i += hn::MaxLanes(tag)) {
    hn::Store(LoadWide<T>(tag, data, i), tag, out + i);
  }
}

// Returns null for a type that is Number already, or that Number cannot hold.
template <class Number>
Widener<Number> WidenerOf(DType type) {
  return VisitType(type, [](auto t) -> Widener<Number> {
    using T = decltype(t);
    constexpr bool kIsNumber = T::kKind == Kind::kFloat && T::kBytes == sizeof(Number);
    if constexpr (!kIsNumber && (sizeof(Number) == 8 || FitsFloat(T::kType))) {
      return WidenRun<T, Number>;
    }
    return nullptr;
  });
}

// The loops are compiled for these two kinds of Number, not for each pairing. Floats serve where
// they can hold both sides and there is no bound.
template <class Number>
class Run {
 public:
  static constexpr bool kIsWide = std::is_same_v<Number, double>;
  using Tag = hn::ScalableTag<Number>;

  explicit Run(const OperandTypes& types)
      : types_(types), has_wide_integers_(kIsWide && HasWideIntegers(types)) {
    for (int role = 0; role < types.count; ++role)
      wideners_[role] = WidenerOf<Number>(types.of[role]);
  }

  HWY_INLINE void Fill(const ByRole<const std::byte*>& data) { Select(data), Widen(); }

  // The run can be read only after Widen, or after a loop over all of a Widening.
  HWY_INLINE void Select(const ByRole<const std::byte*>& data) {
    for (int role = 0; role < kRoles; ++role) {
      const void* buffer = buffers_[role];
      numbers_[role] = wideners_[role] != nullptr ? buffer : data[role];
    }
    stored_ = &data;
  }
  bool is_widened() const { return stored_ == nullptr; }

  HWY_INLINE void Widen() {
    if (is_widened()) return;
    const ByRole<const std::byte*>& data = *std::exchange(stored_, nullptr);
    for (int role = 0; role < kRoles; ++role) {
      if (wideners_[role] != nullptr) wideners_[role](data[role], buffers_[role]);
    }
    if constexpr (kIsWide) Subtract(data);
  }

  // It reads floats of the run's stored types, and widens them on the way. That hides the stores
  // behind the loop's arithmetic.
  template <class Actual, class Expected>
  class Widening {
   public:
    HWY_INLINE explicit Widening(Run& run)
        : actual_((*run.stored_)[kActual]), expected_((*run.stored_)[kExpected]), run_(run) {
      run.stored_ = nullptr;
    }
    HWY_INLINE void LoadNumbers(int i, hn::Vec<Tag>& r, hn::Vec<Tag>& d) const {
      const auto x = LoadWide<Actual>(Tag(), actual_, i);
      r = LoadWide<Expected>(Tag(), expected_, i), d = hn::Sub(x, r);
      hn::Store(x, Tag(), run_.buffers_[kActual] + i);
      if (Expected::kType != DType::kF32) hn::Store(r, Tag(), run_.buffers_[kExpected] + i);
    }

   private:
    const std::byte *actual_, *expected_;
    Run& run_;
  };

  // The loops read the run through this copy, which the compiler can keep in registers.
  struct Reader {
    std::array<const void*, kLoopRoles> numbers;
    const double* differences;

    HWY_INLINE hn::Vec<Tag> Load(int role, int i) const {
      return LoadLanes<Number>(Tag(), numbers[role], i);
    }
    // The result is rounded to Number.
    HWY_INLINE hn::Vec<Tag> Difference(int i) const {
      if constexpr (kIsWide) {
        return LoadAt(differences, i);
      } else {
        return hn::Sub(Load(kActual, i), Load(kExpected, i));
      }
    }
    HWY_INLINE void LoadNumbers(int i, hn::Vec<Tag>& r, hn::Vec<Tag>& d) const {
      r = Load(kExpected, i), d = Difference(i);
    }
    HWY_INLINE void LoadDoubles(int i, Vec& x, Vec& r, Vec& d) const {
      if constexpr (kIsWide) {
        x = Load(kActual, i), r = Load(kExpected, i), d = Difference(i);
      } else {
        x = hn::PromoteTo(kDoubles, LoadLanes<float>(kDoubles, numbers[kActual], i));
        r = hn::PromoteTo(kDoubles, LoadLanes<float>(kDoubles, numbers[kExpected], i));
        d = hn::Sub(x, r);
      }
    }
  };
  // One wide load of the pointers would wait until their narrow stores had reached the cache.
  Reader reader() const {
    return {{numbers_[kActual], numbers_[kExpected], numbers_[kBound]}, differences_};
  }

  Values At(int i) const {
    const auto value = [&](int role) -> double {
      return LoadAs<Number>(static_cast<const std::byte*>(numbers_[role]), i);
    };
    const double x = value(kActual), r = value(kExpected);
    return {x, r, kIsWide ? differences_[i] : x - r, types_.count > kBound ? value(kBound) : 0};
  }

  // Replaces with zeros the pairs that keep(i, x, r) leaves out of its mask. Zeros match under
  // every rule and add nothing to any sum.
  template <class Keep>
  HWY_INLINE void ClearAllBut(const Keep& keep) {
    const Reader from = reader();
    const bool has_bound = kIsWide && types_.count > kBound;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(Tag())) {
      const auto x = from.Load(kActual, i), r = from.Load(kExpected, i);
      const auto kept = keep(i, x, r);
      const auto store = [&](auto values, Number* to) HWY_ATTR {
        hn::Store(hn::IfThenElseZero(kept, values), Tag(), to + i);
      };
      store(x, buffers_[kActual]);
      store(r, buffers_[kExpected]);
      if constexpr (kIsWide) store(from.Difference(i), differences_);
      if (has_bound) store(from.Load(kBound, i), buffers_[kBound]);
    }
    numbers_ = {buffers_[kActual], buffers_[kExpected], buffers_[kBound]};
  }

 private:
  static constexpr int kRoles = kIsWide ? kLoopRoles : kBound;

  HWY_INLINE void Subtract(const ByRole<const std::byte*>& data) {
    const Reader from = reader();
    for (int i = 0; i < kRunElements; i += kLanes) {
      hn::Store(hn::Sub(from.Load(kActual, i), from.Load(kExpected, i)), kDoubles,
                differences_ + i);
    }
    for (int i = 0; has_wide_integers_ && i < kRunElements; ++i) {
      const bool maybe_rounded =
          std::fabs(buffers_[kActual][i]) >= 0x1p53 || std::fabs(buffers_[kExpected][i]) >= 0x1p53;
      if (maybe_rounded) differences_[i] = Decode(types_, LoadElement(types_, data, 0, i)).d;
    }
  }

  alignas(HWY_ALIGNMENT) Number buffers_[kLoopRoles][kRunElements];
  alignas(HWY_ALIGNMENT) double differences_[kIsWide ? kRunElements : 1];
  std::array<const void*, kLoopRoles> numbers_{};
  const ByRole<const std::byte*>* stored_ = nullptr;  // It is null once they are widened.
  // An operand that is read in place has a null widener.
  std::array<Widener<Number>, kLoopRoles> wideners_{};
  const OperandTypes types_;
  const bool has_wide_integers_;
};

// Counts the lanes that are set in a run's masks.
template <class D>
class LaneCount {
 public:
  HWY_INLINE LaneCount() : lanes_(hn::Zero(Words())) {}
  HWY_INLINE void Add(hn::Mask<D> mask) {
    lanes_ = hn::Sub(lanes_, hn::VecFromMask(Words(), hn::RebindMask(Words(), mask)));
  }
  HWY_INLINE int64_t Total() const { return hn::ReduceSum(Words(), lanes_); }

 private:
  using Words = hn::RebindToSigned<D>;
  hn::Vec<Words> lanes_;
};

// Calls visit(position + lane) for each lane that is set.
template <class D, class Visit>
HWY_INLINE void ForEachLane(D tag, hn::Mask<D> mask, int position, const Visit& visit) {
  for (uint64_t lanes = hn::BitsFromMask(tag, mask); lanes != 0; lanes &= lanes - 1) {
    visit(position + static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero64(lanes)));
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
