// This is the vector form of ErrorScan::Add, for whole tiles of real, unscaled pairs.
#include <algorithm>

#include "kernels/cpu/reduce.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/error_scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/general_run-inl.h"
#include "kernels/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToSigned<Doubles>;
using Octets = hn::CappedTag<uint8_t, 64>;
constexpr Words kWords;
constexpr Octets kOctets;
constexpr int kOctetLanes = hn::MaxLanes(kOctets);

// An element's code is a byte: its bin, and above that its marks.
constexpr int kBinBits = 63;
constexpr int MarkBit(int mark) { return 64 << mark; }
static_assert(kUlpBins == kBinBits);

// This is the vector form of LeastFactor, with the largest so far in each lane.
struct LeastFactors {
  Vec largest;

  template <AllowanceForm kForm>
  HWY_INLINE void Offer(Vec size, Vec unit, Vec other) {
    const Vec added = kForm == AllowanceForm::kSum ? other : hn::Zero(kDoubles);
    const Vec top = hn::Sub(size, added);
    const Mask may_raise =
        hn::MaskedGt(hn::Gt(size, other), top, hn::Mul(hn::Mul(largest, Splat(1 - 0x1p-45)), unit));
    if (HWY_LIKELY(hn::AllFalse(kDoubles, may_raise))) return;
    const Vec q = hn::Div(top, unit);
    const Vec above =
        hn::BitCast(kDoubles, hn::Add(hn::BitCast(kWords, q), hn::Set(kWords, kRoundingUlps)));
    const Vec least = hn::IfThenElse(hn::Lt(hn::Add(hn::Mul(q, unit), added), size), above, q);
    largest = hn::Max(largest, hn::IfThenElseZero(may_raise, least));
  }
};

class ErrorScanner {
 public:
  explicit ErrorScanner(const Span& slice)
      : slice_(slice),
        plan_(slice.tally->plan()),
        params_(slice.tally->params().As<ErrorScanParams>()) {
    for (const Role side : kSides) readers_[side] = {plan_.types.of[side], slice.data[side]};
  }

  // The tolerances in the result also cover the slice's earlier tiles.
  void ScanTile(int start, TileResult<ErrorScan>& result) {
    for (int at = 0; at < kTileElements; at += kRunElements) {
      for (const Role side : kSides) readers_[side].Read(start + at, kRunElements, values_[side]);
      if (plan_.is_masked) ClearMasked(start + at);
      if (params_.form == AllowanceForm::kSum) CodeRun<AllowanceForm::kSum>(codes_ + at);
      if (params_.form == AllowanceForm::kLarger) CodeRun<AllowanceForm::kLarger>(codes_ + at);
      if (params_.form == AllowanceForm::kNeither) CodeRun<AllowanceForm::kNeither>(codes_ + at);
      for (int i = 0; i < kRunElements && plan_.is_masked; ++i) {
        if (is_masked_[i]) codes_[at + i] = kUlpBins;
      }
    }
    Gather(result);
    result.state.atol = hn::ReduceMax(kDoubles, atol_.largest);
    result.state.rtol = hn::ReduceMax(kDoubles, rtol_.largest);
  }

 private:
  void ClearMasked(int64_t start) {
    for (int i = 0; i < kRunElements; ++i) {
      double &x = values_[kActual][i], &r = values_[kExpected][i];
      is_masked_[i] = IsMasked(plan_, slice_.data, start + i, {x, r});
      if (is_masked_[i]) x = r = 0;
    }
  }

  template <AllowanceForm kForm>
  HWY_NOINLINE void CodeRun(uint8_t* HWY_RESTRICT codes) {
    const auto word = [](int64_t value) HWY_ATTR { return hn::Set(kWords, value); };
    const auto mark = [&](Mask mask, int which) HWY_ATTR {
      return hn::IfThenElseZero(hn::RebindMask(kWords, mask), word(MarkBit(which)));
    };
    const Denominators denominators(plan_);
    const Vec noise_base = Splat(params_.noise.base), noise_slope = Splat(params_.noise.slope);
    const Vec atol = hn::Add(denominators.base, denominators.floor),
              half_ulps = Splat(0.5 / plan_.ulp.epsilon);
    LeastFactors least_atol = atol_, least_rtol = rtol_;
    for (int i = 0; i < kRunElements; i += kLanes) {
      const Vec x = LoadAt(values_[kActual], i), r = LoadAt(values_[kExpected], i);
      Vec size = hn::Abs(hn::Sub(x, r));
      auto others = hn::Zero(kWords);  // The codes of the pairs that are not finite.
      if (HWY_UNLIKELY(!hn::AllTrue(kDoubles, hn::Lt(size, Splat(kInfinity))))) {
        const Mask finite = hn::And(hn::IsFinite(x), hn::IsFinite(r));
        const Mask differs = hn::Not(hn::Eq(x, r));
        const Mask is_outlier = hn::AndNot(hn::And(hn::IsNaN(x), hn::IsNaN(r)), differs);
        const Mask mismatches = hn::AndNot(finite, plan_.equal_nan ? is_outlier : differs);
        if (!hn::AllFalse(kDoubles, mismatches)) {
          least_atol.largest = least_rtol.largest = Splat(kInfinity);
        }
        others = hn::IfThenZeroElse(hn::RebindMask(kWords, finite),
                                    hn::Or3(word(kUlpBins), mark(is_outlier, kOutlierMark),
                                            mark(mismatches, kMismatchMark)));
        size = hn::IfThenElseZero(finite, size);
      }
      const Vec r_size = hn::Abs(r), relative = hn::Mul(denominators.slope, r_size);
      Vec allowance =
          kForm == AllowanceForm::kSum ? hn::Add(atol, relative) : hn::Max(atol, relative);
      if constexpr (kForm == AllowanceForm::kNeither) {
        allowance = denominators.Of<kWorst>(x, r);
      } else {
        least_atol.Offer<kForm>(size, Splat(1), relative);
        least_rtol.Offer<kForm>(size, r_size, atol);
      }
      // Turning a power of two's exponent round gives 2 over it, which spares a division.
      const Vec power = hn::Max(hn::And(r, denominators.ulp.exponent_bits), denominators.ulp.floor);
      const Vec ulps = hn::Mul(hn::Mul(size, hn::Xor(power, Splat(kInfinity))), half_ulps);
      // This subtraction rounds the exponent up, and moves it so that it is the bin.
      const auto exponent =
          hn::ShiftRight<52>(hn::Sub(hn::BitCast(kWords, ulps), word((int64_t{1020} << 52) + 1)));
      const auto bin = hn::IfThenElseZero(hn::RebindMask(kWords, hn::Gt(size, hn::Zero(kDoubles))),
                                          hn::Clamp(exponent, word(1), word(kUlpBins - 1)));
      const Mask is_outlier = hn::Gt(size, hn::Add(noise_base, hn::Mul(noise_slope, r_size)));
      const auto code = hn::Or3(hn::Or(bin, others), mark(is_outlier, kOutlierMark),
                                mark(hn::Gt(size, allowance), kMismatchMark));
      const hn::Rebind<uint8_t, Doubles> narrow;
      hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<Doubles>(), code)), narrow,
                 codes + i);
    }
    atol_ = least_atol, rtol_ = least_rtol;
  }

  // Turns a tile's codes into its marks and its counts.
  void Gather(TileResult<ErrorScan>& result) {
    const auto bin_bits = hn::Set(kOctets, kBinBits), one = hn::Set(kOctets, 1);
    auto lowest = bin_bits, highest = hn::Zero(kOctets);
    for (int i = 0; i < kTileElements; i += kOctetLanes) {
      const auto codes = hn::Load(kOctets, codes_ + i), bins = hn::And(codes, bin_bits);
      for (int mark = 0; mark < ErrorScan::kMarkCount; ++mark) {
        uint8_t bits[8];
        hn::StoreMaskBits(kOctets, hn::TestBit(codes, hn::Set(kOctets, MarkBit(mark))), bits);
        std::memcpy(reinterpret_cast<uint8_t*>(result.marks[mark].data()) + i / 8, bits,
                    kOctetLanes / 8);
      }
      hn::Store(bins, kOctets, codes_ + i);
      // Bin 0 and the pairs that are not finite wrap round, and so widen no range.
      lowest = hn::Min(lowest, hn::Sub(bins, one));
      highest = hn::Max(highest, hn::And(hn::Add(bins, one), bin_bits));
    }
    result.state.ulps = {CountBin(0)};
    const int end = hn::ReduceMax(kOctets, highest);
    for (int bin = hn::ReduceMin(kOctets, lowest) + 1; bin < end; ++bin) {
      result.state.ulps[bin] = CountBin(bin);
    }
  }

  // A pass for each bin in use is several times faster than an increment for each element.
  uint16_t CountBin(int bin) const {
    const auto wanted = hn::Set(kOctets, bin);
    size_t found = 0;
    for (int i = 0; i < kTileElements; i += kOctetLanes) {
      found += hn::CountTrue(kOctets, hn::Eq(hn::Load(kOctets, codes_ + i), wanted));
    }
    return found;
  }

  alignas(HWY_ALIGNMENT) double values_[2][kRunElements];
  alignas(HWY_ALIGNMENT) uint8_t codes_[kTileElements];
  bool is_masked_[kRunElements];
  LeastFactors atol_{hn::Zero(kDoubles)}, rtol_{hn::Zero(kDoubles)};
  const Span& slice_;
  const Plan& plan_;
  const ErrorScanParams params_;
  std::array<OperandReader, 2> readers_;
};

}  // namespace

void ScanErrors(const Span& slice, int tiles, TileResult<ErrorScan>* results) {
  ErrorScanner scanner(slice);
  for (int tile = 0; tile < tiles; ++tile) scanner.ScanTile(tile * kTileElements, results[tile]);
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanErrors);

void ReduceSlice(std::type_identity<ErrorScan> /*reduction*/, const Span& slice,
                 std::byte* results) {
  const Plan& plan = slice.tally->plan();
  const bool in_vectors = !plan.types.is_complex() && !plan.types.is_scaled() &&
                          plan.test == ElementTest::kTolerance &&
                          !HasWideIntegers(plan.is_general ? plan.general.carried : plan.types);
  auto* tiles = reinterpret_cast<TileResult<ErrorScan>*>(results);
  int tile = in_vectors ? static_cast<int>(slice.count / kTileElements) : 0;
  if (tile > 0) HWY_DYNAMIC_DISPATCH(ScanErrors)(slice, tile, tiles);
  for (; tile < TileCount(slice.count); ++tile)
    ReduceTile(slice, tile * kTileElements, tiles[tile]);
}

}  // namespace tensorcmp::cpu
#endif
