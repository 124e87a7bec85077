// This is the CPU's verdict-only scan. Each tile goes through ever slower loops until one of them
// shows that it matches: one on the stored codes, one on floats, and last the full scan.
#include <algorithm>
#include <optional>

#include "kernels/cpu/scan.h"
#include "kernels/cpu/targets.h"
#include "kernels/reduce/slice.h"
#include "kernels/reduce/verdict.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/verdict_scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/verdict_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

// Tries the loops that fit the pair.
class TileClearer {
 public:
  explicit TileClearer(const Span& slice) : slice_(slice), plan_(slice.tally->plan()) {
    if (QuantizedRun::Takes(plan_)) quantized_.emplace(slice);
    if (plan_.is_general) return;
    codes_ = CodeLoopFor(plan_);
    floats_ = FloatLoopFor(plan_.types);
  }

  bool has_loop() const { return quantized_ || codes_ != nullptr || floats_ != nullptr; }

  // Returns whether one has shown that the tile matches.
  bool Clear(int64_t start, int count, Partial& total) {
    if (quantized_) return ClearQuantized(plan_, *quantized_, start, count, total.steps);
    const Tile tile(slice_, start, count);
    if (codes_ != nullptr && codes_(plan_, tile)) return true;
    if (floats_ == nullptr) return false;
    codes_ = nullptr;  // The next tile's errors are likely to be too large for it as well.
    Sums sums{};
    if (!floats_(plan_, tile, sums)) return false;
    for (const Sum sum : {kSumDD, kSumRR}) total.sums[sum] += sums[sum];
    return true;
  }

 private:
  const Span& slice_;
  const Plan& plan_;
  std::optional<QuantizedRun> quantized_;
  CodeLoop codes_ = nullptr;
  FloatLoop floats_ = nullptr;
};

}  // namespace

SliceResult ScanVerdict(const Span& slice, const Thresholds& thresholds) {
  TileClearer clearer(slice);
  if (!clearer.has_loop()) return ScanWholeSlice(slice, thresholds);
  Partial cleared, scanned;
  for (int64_t start = 0; start < slice.count && scanned.counts[kMismatches] == 0;
       start += kTileElements) {
    const auto count = static_cast<int>(std::min<int64_t>(slice.count - start, kTileElements));
    if (clearer.Clear(start, count, cleared)) continue;
    scanned = Merge(scanned, ScanWholeSlice(PartOf(slice, start, count), thresholds).partial);
  }
  return {{MergeSums(cleared, scanned)}};
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanVerdict);

SliceResult ScanSliceForVerdict(const Span& slice, const Thresholds& thresholds) {
  return HWY_DYNAMIC_DISPATCH(ScanVerdict)(slice, thresholds);
}

}  // namespace tensorcmp::cpu
#endif
