// Decodes one run of a general pair to doubles. It vectorizes LoadGeneral and DecodeGeneral.
#if defined(TENSORCMP_GENERAL_RUN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_GENERAL_RUN_INL
#undef TENSORCMP_GENERAL_RUN_INL
#else
#define TENSORCMP_GENERAL_RUN_INL
#endif

#include <hwy/cache_control.h>

#include "kernels/cpu/mask-inl.h"
#include "kernels/rules/general.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// Returns the value of each of the 256 bytes, for a type of at most 8 bits.
inline const double* ByteValues(DType type) {
  static const auto tables = [] {
    std::vector<std::array<double, 256>> all(kTypes.size());
    for (const TypeInfo& info : kTypes) {
      for (int byte = 0; byte < 256 && info.bits <= 8; ++byte) {
        all[static_cast<size_t>(info.type)][byte] = ValueOf(info.type, byte);
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(type)].data();
}

template <class T>
void WidenPlain(const std::byte* data, int count, double* out) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(LoadWide<T>(kDoubles, data, i), kDoubles, out + i);
  }
  for (; i < count; ++i) out[i] = Widen<T>(LoadAs<typename T::Bits>(data, i));
}

// Reads one operand's values. A complex one has two for each element.
class OperandReader {
 public:
  OperandReader() = default;
  OperandReader(DType type, const std::byte* data)
      : data_(data), bits_(Info(type).bits / (IsComplex(type) ? 2 : 1)) {
    if (bits_ > 8 || IsPlain(type)) {
      widen_ = VisitType(Info(type).carrier, [](auto t) { return &WidenPlain<decltype(t)>; });
    } else {
      table_ = ByteValues(type);
    }
  }

  void Read(int64_t first, int count, double* HWY_RESTRICT out) const {
    const std::byte* from = data_ + first * bits_ / 8;
    for (int at = 0; at < count * bits_ / 8; at += 64) hwy::Prefetch(from + at + kAheadBytes);
    const auto* bytes = reinterpret_cast<const uint8_t*>(from);
    if (widen_ != nullptr) {
      widen_(from, count, out);
    } else if (bits_ == 8) {
      for (int i = 0; i < count; ++i) out[i] = table_[bytes[i]];
    } else {
      if (first % 2 != 0) *out++ = table_[*bytes++ >> 4], --count;
      for (int i = 0; i < count / 2; ++i) {
        out[2 * i] = table_[bytes[i] & 15], out[2 * i + 1] = table_[bytes[i] >> 4];
      }
      if (count % 2 != 0) out[count - 1] = table_[bytes[count / 2] & 15];
    }
  }

 private:
  static constexpr int kAheadBytes = 4 << 10;

  const std::byte* data_ = nullptr;
  int bits_ = 0;
  void (*widen_)(const std::byte*, int, double*) = nullptr;
  const double* table_ = nullptr;
};

HWY_INLINE Vec VectorModulus(Vec real, Vec imaginary) {
  const Vec larger = hn::Max(hn::Abs(real), hn::Abs(imaginary));
  const Mask low = hn::Lt(larger, Splat(kModulusLow)), high = hn::Gt(larger, Splat(kModulusHigh));
  const auto choose = [&](double if_low) HWY_ATTR {
    return hn::IfThenElse(low, Splat(if_low), hn::IfThenElse(high, Splat(1 / if_low), Splat(1)));
  };
  const Vec a = hn::Mul(real, choose(kModulusScale)), b = hn::Mul(imaginary, choose(kModulusScale));
  return hn::Mul(hn::Sqrt(hn::Add(hn::Mul(a, a), hn::Mul(b, b))), choose(1 / kModulusScale));
}

// The result is finite exactly if both parts are.
HWY_INLINE Vec FiniteModulus(Vec real, Vec imaginary) {
  const Vec size = VectorModulus(real, imaginary);
  const Mask finite = hn::And(hn::IsFinite(real), hn::IsFinite(imaginary));
  return hn::IfThenElse(finite, hn::Min(size, Splat(kLargest)), Splat(kNotANumber));
}

class GeneralRun {
 public:
  using Numbers = std::array<double, kRunElements>;
  struct alignas(HWY_ALIGNMENT) Part {
    Numbers sides[2], d;
  };

  explicit GeneralRun(const Span& slice)
      : slice_(slice), plan_(slice.tally->plan()), masker_(plan_) {
    for (int role = 0; role < kRoleCount; ++role) {
      if (plan_.types.Has(role)) readers_[role] = {plan_.types.of[role], slice.data[role]};
    }
  }

  // Pads past `count` with zeros, which match under every rule and add nothing to any sum.
  void Fill(int64_t start, int count) {
    for (const Role side : kSides) ReadSide(side, start, count);
    if (plan_.types.is_scaled()) {
      Scale(start, count);
    } else {
      for (int part = 0; part < part_count(); ++part) Subtract(parts[part]);
    }
    if (HasWideIntegers(plan_.general.carried)) {
      for (int i = 0; i < count; ++i) {
        parts[0].d[i] = DecodeGeneral(plan_, LoadGeneral(plan_, slice_.data, 0, start + i)).real.d;
      }
    }
    for (int i = count; i < kRunElements; ++i) Clear(i);
  }

  // After Fill, puts `value` in the place of each masked pair's values. Returns their number.
  int ReplaceMasked(int64_t start, int count, double value) {
    masker_.Select(slice_.data[kMask], start, count);
    return masker_.Apply([&](const auto& keep) HWY_ATTR {
      for (int i = 0; i < kRunElements; i += kLanes) {
        const auto& [x, r] = parts[0].sides;
        const Mask kept = keep(i, LoadAt(x.data(), i), LoadAt(r.data(), i));
        const auto replace = [&](Numbers& numbers) HWY_ATTR {
          hn::Store(hn::IfThenElse(kept, LoadAt(numbers.data(), i), Splat(value)), kDoubles,
                    &numbers[i]);
        };
        for (Part& part : std::span(parts, part_count())) {
          replace(part.sides[kActual]), replace(part.sides[kExpected]), replace(part.d);
        }
        if (plan_.types.is_scaled()) replace(steps);
      }
    });
  }

  void ReadBounds(int64_t start, int count, Numbers& out) const {
    readers_[kBound].Read(start, count, out.data());
  }

  void Clear(int i) {
    for (Part& part : parts) part.sides[kActual][i] = part.sides[kExpected][i] = part.d[i] = 0;
    steps[i] = 0;
  }

  int part_count() const { return plan_.general.is_complex ? 2 : 1; }

  Part parts[2];  // The real part comes first, then the imaginary one.
  alignas(HWY_ALIGNMENT) Numbers steps;

 private:
  void ReadSide(Role side, int64_t start, int count) {
    double *real = parts[0].sides[side].data(), *imaginary = parts[1].sides[side].data();
    if (!IsComplex(plan_.types.of[side])) {
      readers_[side].Read(start, count, real);
      if (plan_.general.is_complex) std::fill_n(imaginary, count, 0);
      return;
    }
    readers_[side].Read(2 * start, 2 * count, scratch_);
    for (int i = 0; i < kRunElements; i += kLanes) {
      Vec first, second;
      hn::LoadInterleaved2(kDoubles, scratch_ + 2 * i, first, second);
      hn::Store(first, kDoubles, real + i);
      hn::Store(second, kDoubles, imaginary + i);
    }
  }

  static void Subtract(Part& part) {
    for (int i = 0; i < kRunElements; i += kLanes) {
      const Vec x = LoadAt(part.sides[kActual].data(), i);
      hn::Store(hn::Sub(x, LoadAt(part.sides[kExpected].data(), i)), kDoubles, &part.d[i]);
    }
  }

  // Reads a scale or zero point for each element.
  void ReadSpread(int role, int64_t start, int count, double* HWY_RESTRICT out) {
    const int shift = plan_.types.Shift(role);
    const auto stored = static_cast<int>(plan_.types.Stored(role, count));
    readers_[role].Read(start >> shift, stored, shift == 0 ? out : scratch_);
    if (1 << shift >= kLanes) {
      for (int i = 0; i < count; i += kLanes) {
        hn::Store(Splat(scratch_[i >> shift]), kDoubles, out + i);
      }
    } else if (shift > 0) {
      for (int i = 0; i < count; ++i) out[i] = scratch_[i >> shift];
    }
  }

  void Scale(int64_t start, int count) {
    double* const values[2] = {parts[0].sides[kActual].data(), parts[0].sides[kExpected].data()};
    double* const scales[2] = {parts[1].sides[kActual].data(), parts[1].sides[kExpected].data()};
    const bool is_scaled[2] = {plan_.types.Has(kActualScale), plan_.types.Has(kExpectedScale)};
    for (const Role side : kSides) {
      if (is_scaled[side]) ReadSpread(ScaleOf(side), start, count, scales[side]);
      if (!plan_.types.Has(ZeroPointOf(side))) continue;
      ReadSpread(ZeroPointOf(side), start, count, steps.data());
      for (int i = 0; i < count; i += kLanes) {
        hn::Store(hn::Sub(LoadAt(values[side], i), LoadAt(steps.data(), i)), kDoubles,
                  values[side] + i);
      }
    }
    const std::array<Scaling, 2> scalings = plan_.general.scalings;
    for (int i = 0; i < count; i += kLanes) {
      const auto scale_of = [&](Role side) HWY_ATTR {
        return is_scaled[side]
                   ? hn::Mul(LoadAt(scales[side], i), Splat(scalings[side].global_scale))
                   : Splat(1);
      };
      const Vec x_units = LoadAt(values[kActual], i), r_units = LoadAt(values[kExpected], i);
      const Vec x_scale = scale_of(kActual), r_scale = scale_of(kExpected);
      const Vec x = hn::Mul(x_units, x_scale), r = hn::Mul(r_units, r_scale);
      hn::Store(x, kDoubles, values[kActual] + i);
      hn::Store(r, kDoubles, values[kExpected] + i);
      hn::Store(hn::IfThenElse(hn::Eq(x_scale, r_scale),
                               hn::Mul(hn::Sub(x_units, r_units), x_scale), hn::Sub(x, r)),
                kDoubles, &parts[0].d[i]);
      Vec step = hn::Zero(kDoubles);
      if (is_scaled[kActual]) step = VectorStep(scalings[kActual], x_scale, r);
      if (is_scaled[kExpected]) step = hn::Max(step, VectorStep(scalings[kExpected], r_scale, r));
      hn::Store(step, kDoubles, &steps[i]);
    }
  }

  static HWY_INLINE Vec VectorStep(const Scaling& scaling, Vec scale, Vec r) {
    const Vec size = hn::Abs(scale);
    if (scaling.grid.exponent_bits == 0) return size;
    const Vec power =
        hn::Max(hn::And(hn::Div(r, size), Splat(kInfinity)), Splat(scaling.grid.floor));
    return hn::Mul(size, hn::Mul(hn::Min(power, Splat(scaling.top)), Splat(scaling.grid.epsilon)));
  }

  alignas(HWY_ALIGNMENT) double scratch_[2 * kRunElements];
  const Span& slice_;
  const Plan& plan_;
  RunMasker<double> masker_;
  ByRole<OperandReader> readers_;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
