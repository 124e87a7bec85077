// Presents one run of the usual quantized pair to fast loops. Its actual has narrow integers, with
// a scale for each block, and its expected has plain values that a float holds.
#if defined(TENSORCMP_QUANTIZED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_QUANTIZED_INL
#undef TENSORCMP_QUANTIZED_INL
#else
#define TENSORCMP_QUANTIZED_INL
#endif

#include "kernels/cpu/general_run-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

class QuantizedRun {
 public:
  // A block has whole vectors of floats.
  static constexpr int kLeastShift = 4;

  struct Block {
    double scale, zero_point;
  };

  static bool Takes(const Plan& plan) {
    const OperandTypes& types = plan.types;
    const DType actual = types.of[kActual], expected = types.of[kExpected];
    const bool has_zero_points = types.Has(kActualZero);
    return types.Shift(kActualScale) >= kLeastShift && !types.Has(kExpectedScale) &&
           (!has_zero_points || types.Shift(kActualZero) == types.Shift(kActualScale)) &&
           (IsPlain(actual) || IsPacked(actual)) && !IsFloat(actual) && FitsFloat(actual) &&
           IsPlain(expected) && FitsFloat(expected) && plan.test == ElementTest::kTolerance &&
           !plan.tolerance.per_ulp && !plan.is_masked;
  }

  explicit QuantizedRun(const Span& slice)
      : slice_(slice),
        types_(slice.tally->plan().types),
        shift_(types_.Shift(kActualScale)),
        scales_(types_.of[kActualScale], slice.data[kActualScale]),
        widen_actual_(WidenerOf<float>(Info(types_.of[kActual]).carrier)),
        widen_expected_(WidenerOf<float>(types_.of[kExpected])) {
    if (types_.Has(kActualZero)) zero_points_ = {types_.of[kActualZero], slice.data[kActualZero]};
  }

  // Moves to the run at `start`. Returns false if it is not whole, or has an extreme scale.
  HWY_INLINE bool Fill(int64_t start) {
    if (start + kRunElements > slice_.count) return false;
    if (start / kTileElements != tile_) ReadBlocks(start / kTileElements);
    if (!are_moderate_) return false;
    first_block_ = static_cast<int>(start % kTileElements) >> shift_;
    const std::byte* actual = Fetch(kActual, start);
    widen_actual_(IsPacked(types_.of[kActual]) ? Unpack(actual) : actual, stored_);
    expected_ = Fetch(kExpected, start);
    if (widen_expected_ != nullptr) {
      widen_expected_(expected_, widened_);
      expected_ = reinterpret_cast<const std::byte*>(widened_);
    }
    return true;
  }

  int block_elements() const { return 1 << shift_; }
  // `i` counts the run's elements.
  Block BlockAt(int i) const {
    const int block = first_block_ + (i >> shift_);
    return {tile_scales_[block], types_.Has(kActualZero) ? tile_zero_points_[block] : 0};
  }
  // These two point at the run's floats.
  const void* stored() const { return stored_; }
  const void* expected() const { return expected_; }

 private:
  static constexpr int kAheadBytes = 4 << 10;

  HWY_INLINE const std::byte* Fetch(Role side, int64_t start) const {
    const std::byte* data = slice_.data[side] + SizeBytes(types_.of[side], start);
    const int64_t bytes = SizeBytes(types_.of[side], kRunElements);
    for (int at = 0; at < bytes; at += 64) hwy::Prefetch(data + at + kAheadBytes);
    return data;
  }

  // Within these limits, no product leaves the range of floats, nor a square that of doubles.
  void ReadBlocks(int64_t tile) {
    tile_ = tile;
    const int64_t start = tile * kTileElements;
    const auto count =
        static_cast<int>(std::min<int64_t>(slice_.count - start, kTileElements) >> shift_);
    const double global_scale = slice_.tally->plan().general.scalings[kActual].global_scale;
    scales_.Read(start >> shift_, count, tile_scales_);
    are_moderate_ = true;
    for (double& scale : std::span(tile_scales_, count)) {
      scale *= global_scale;
      are_moderate_ &= std::abs(scale) >= 0x1p-60 && std::abs(scale) <= 0x1p60;
    }
    if (!types_.Has(kActualZero)) return;
    zero_points_.Read(start >> shift_, count, tile_zero_points_);
    for (const double zero : std::span(tile_zero_points_, count)) {
      are_moderate_ &= zero == 0 || (std::abs(zero) >= 0x1p-60 && std::abs(zero) <= 0x1p20);
    }
  }

  const std::byte* Unpack(const std::byte* packed) {
    const hn::CappedTag<uint8_t, kRunElements / 2> bytes;
    const auto sign = hn::Set(bytes, Info(types_.of[kActual]).kind == Kind::kSigned ? 8 : 0);
    const auto extend = [&](auto nibbles)
                            HWY_ATTR { return hn::Sub(hn::Xor(nibbles, sign), sign); };
    for (ptrdiff_t i = 0; i < kRunElements / 2; i += hn::MaxLanes(bytes)) {
      const auto both = LoadLanes<uint8_t>(bytes, packed, static_cast<int>(i));
      hn::StoreInterleaved2(extend(hn::And(both, hn::Set(bytes, 15))),
                            extend(hn::ShiftRight<4>(both)), bytes, unpacked_ + 2 * i);
    }
    return reinterpret_cast<const std::byte*>(unpacked_);
  }

  alignas(HWY_ALIGNMENT) float stored_[kRunElements], widened_[kRunElements];
  uint8_t unpacked_[kRunElements];
  double tile_scales_[kTileElements >> kLeastShift],
      tile_zero_points_[kTileElements >> kLeastShift];
  const Span& slice_;
  const OperandTypes& types_;
  const int shift_;
  OperandReader scales_, zero_points_;
  Widener<float> widen_actual_, widen_expected_;
  const std::byte* expected_ = nullptr;
  int64_t tile_ = -1;
  int first_block_ = 0;
  bool are_moderate_ = false;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
