// Each tile goes through ever slower loops until one of them shows that it matches: one on the
// stored codes, one on floats, and last the full scan.
#include "kernels/cpu/verdict_scan.h"

#include <algorithm>
#include <optional>
#include <vector>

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
class TileJudge {
 public:
  explicit TileJudge(const Span& slice) : plan_(slice.tally->plan()), first_(slice.first) {
    if (QuantizedRun::Takes(plan_)) quantized_.emplace(slice);
    if (plan_.is_general) return;
    codes_ = CodeLoopFor(plan_);
    floats_ = FloatLoopFor(plan_.types);
  }

  bool has_loop() const { return quantized_ || codes_ != nullptr || floats_ != nullptr; }
  bool has_mismatch() const { return scanned_.counts[kMismatches] > 0; }
  Partial Total() const { return {MergeSums(cleared_, scanned_)}; }

  void Add(const Rows& tile) {
    if (!Clear(tile)) Scan(tile);
  }

  void Scan(const Rows& rows) {
    const Thresholds& thresholds = MetricsOf(rows.first).thresholds();
    scanned_ = MergeSums(scanned_, ScanWholeSlice(Joined(rows), thresholds).partial);
  }

 private:
  // Returns whether a loop has shown that the tile matches.
  bool Clear(const Rows& tile) {
    if (quantized_) {
      return ClearQuantized(plan_, *quantized_, tile.first.first - first_,
                            static_cast<int>(tile.first.count), cleared_.steps);
    }
    if (codes_ != nullptr && codes_(plan_, tile)) return true;
    if (floats_ == nullptr) return false;
    codes_ = nullptr;  // The next tile's errors are likely to be too large for it as well.
    Sums sums{};
    if (!floats_(plan_, tile, sums)) return false;
    for (const Sum sum : {kSumDD, kSumRR}) cleared_.sums[sum] += sums[sum];
    return true;
  }

  // The full scan takes long to start, so it gets all the rows in one copy.
  Span Joined(const Rows& rows) {
    Span all = rows.first;
    if (rows.count == 1) return all;
    for (const Role side : kSides) {
      const int64_t bytes = plan_.types.Bytes(side, all.count);
      joined_[side].resize(rows.count * bytes);
      for (int64_t row = 0; row < rows.count; ++row)
        std::copy_n(all.data[side] + row * rows.pitch[side], bytes, &joined_[side][row * bytes]);
      all.data[side] = joined_[side].data();
    }
    all.count *= rows.count;
    return all;
  }

  const Plan& plan_;
  const int64_t first_;
  std::optional<QuantizedRun> quantized_;
  CodeLoop codes_ = nullptr;
  FloatLoop floats_ = nullptr;
  PartialSums cleared_, scanned_;
  std::array<std::vector<std::byte>, kSides.size()> joined_;
};

}  // namespace

Partial ScanVerdict(const Rows& rows) {
  const Span& row = rows.first;
  TileJudge judge(row);
  if (rows.count > 1) {
    const int64_t most = kTileElements / kRunElements / ((row.count - 1) / kRunElements + 1);
    Rows tile = rows;
    for (int64_t top = 0; top < rows.count && !judge.has_mismatch(); top += most) {
      for (const Role side : kSides)
        tile.first.data[side] = row.data[side] + top * rows.pitch[side];
      tile.count = std::min(most, rows.count - top);
      judge.Add(tile);
    }
  } else if (judge.has_loop()) {
    for (int64_t start = 0; start < row.count && !judge.has_mismatch(); start += kTileElements)
      judge.Add({PartOf(row, start, std::min<int64_t>(row.count - start, kTileElements))});
  } else {
    judge.Scan(rows);
  }
  return judge.Total();
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanVerdict);

Partial ScanForVerdict(const Rows& rows) { return HWY_DYNAMIC_DISPATCH(ScanVerdict)(rows); }

}  // namespace tensorcmp::cpu
#endif
