// Detects the same values in an order that no simple rule gives.
//
// A sum of any function of the values ignores their order. Between unrelated values the two sides'
// sums differ by about the root of the summed squares of the differences; after a shuffle, only by
// the noise. Triangle waves serve as the functions: no normalisation fixes their sums, as softmax
// and layer norm fix those of powers, and no large value outweighs the rest.
#include <atomic>

#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

constexpr int kWaves = 8;
// The unit is cycles per TypicalDeviation() of the values.
constexpr std::array<float, kWaves> kFrequencies = {0.13F, 0.17F, 0.23F, 0.29F,
                                                    0.37F, 0.43F, 0.53F, 0.61F};
constexpr std::array<float, kWaves> kPhases = {0.05F, 0.3F, 0.15F, 0.4F, 0.1F, 0.35F, 0.2F, 0.45F};
// Unrelated values come this near with a chance of about 1 in 10,000.
constexpr double kMaxDrift = 0.2;
// A larger range is read again only if the errors cancel, as they must after a shuffle.
constexpr int64_t kCheapElements = 1 << 20;

class WaveSums {
 public:
  WaveSums(double middle, double spread, NoiseLimit least)
      : middle_(middle), per_spread_(1 / spread), least_(least) {}

  void Add(std::span<const double> x, std::span<const double> r) {
    std::array<float, kWaves> sums{}, squares{};
    int64_t count = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double size = std::abs(x[i] - r[i]);
      if (!std::isfinite(size) || size <= least_.At(r[i])) continue;
      ++count;
      const float from = Standardize(r[i]), to = Standardize(x[i]);
      for (int k = 0; k < kWaves; ++k) {
        const float change = Wave(to, k) - Wave(from, k);
        sums[k] += change, squares[k] += change * change;
      }
    }
    // As integers, they add up to the same in any order.
    for (int k = 0; k < kWaves; ++k) {
      sums_[k] += std::llround(sums[k] * 0x1p16), squares_ += std::llround(squares[k] * 0x1p16);
    }
    count_ += count;
  }

  int64_t count() const { return count_; }
  // Returns about 1 for unrelated values.
  double Drift() const {
    double total = 0;
    for (const int64_t sum : sums_) total += std::pow(static_cast<double>(sum), 2) * 0x1p-16;
    return std::sqrt(total / static_cast<double>(squares_));
  }

 private:
  float Standardize(double value) const {
    return static_cast<float>(std::clamp((value - middle_) * per_spread_, -1e6, 1e6));
  }
  static float Wave(float value, int k) {
    const float turns = value * kFrequencies[k] + kPhases[k];
    return std::abs(turns - ((turns + 0x1.8p23F) - 0x1.8p23F));  // That rounds to a whole number.
  }

  double middle_, per_spread_;
  NoiseLimit least_;
  std::array<std::atomic<int64_t>, kWaves> sums_{};
  std::atomic<int64_t> squares_ = 0, count_ = 0;
};

}  // namespace

absl::StatusOr<MaybeFinding> FindShuffle(const Evidence& evidence, const Group& group) {
  const Numbers values = MapPoints(evidence.background, &Point::r);
  const double spread = TypicalDeviation(values);
  // Errors among a few distinct values often cancel by chance.
  if (spread == 0 || Quantile(MapPoints(group.points, &Point::size), 0.8) < spread / 3 ||
      CountDistinct(values) < std::min<int64_t>(12, std::ssize(values) / 2 + 1)) {
    return std::nullopt;
  }
  const Dims& shape = evidence.reader.shape();
  const int64_t first = FlatIndexOf(group.box.first, shape),
                last = FlatIndexOf(group.box.last, shape);
  const v1::Metrics& metrics = evidence.summary.metrics();
  const double root = std::sqrt(static_cast<double>(evidence.summary.finite_count()));
  const bool errors_cancel = std::abs(metrics.mean_error()) * root <= kMaxDrift * metrics.rms();
  if (last - first > kCheapElements && !errors_cancel) return std::nullopt;

  // The limit for outliers would leave out too many of the values that moved only a little.
  const NoiseLimit least = group.are_outliers
                               ? NoiseLimit{evidence.noise.base / 2, evidence.noise.slope / 2}
                               : NoiseLimit{0, 0};
  WaveSums sums(Median(values), spread, least);
  TENSORCMP_RETURN_IF_ERROR(evidence.reader.ForEachRun(
      first, last, [&](std::span<const double> x, std::span<const double> r) { sums.Add(x, r); }));
  if (sums.count() < 2 || !(sums.Drift() <= kMaxDrift)) return std::nullopt;
  return MakeFinding(
      v1::CAUSE_PERMUTED, "Another order: actual has the same values elsewhere", evidence, group,
      absl::StrCat("over ", CountText(sums.count()),
                   " elements, sums that ignore the order differ by ",
                   std::ceil(100 * sums.Drift()), "% of what other values would give"));
}

}  // namespace tensorcmp
