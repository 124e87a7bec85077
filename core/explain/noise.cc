#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

// Errors are taken relative to abs(r) plus the typical size, since sums leave an error that does
// not shrink with their result.

// For Gaussian noise, this many times the lowest tenth of the errors is about six sigma.
constexpr double kTimesLowestTenth = 100;
// The coarsest noise, that of f8e5m2, stays under this limit.
constexpr double kLargestSlope = 0.6;
// Two roundings to bf16 that fall on different sides are this far apart at most.
constexpr double kMaxRoundingGap = 0x1p-7;

}  // namespace

NoiseLimit EstimateNoise(const Points& sample, bool has_even_grain) {
  Points differing;
  int64_t non_zero = 0;
  for (const Point& point : sample) {
    non_zero += point.x != 0 || point.r != 0 ? 1 : 0;
    if (point.x != point.r) differing.push_back(point);
  }
  const double typical = TypicalSize(sample);
  const auto relative = [&](double size, const Point& p) {
    return size / (std::abs(p.r) + typical);
  };
  const Numbers errors =
      MapPoints(differing, [&](const Point& p) { return relative(p.size(), p); });
  const Numbers grains = MapPoints(sample, [&](const Point& p) {
    return has_even_grain                         ? p.grain
           : p.x != p.r && p.size() > 4 * p.grain ? kLeftOut
                                                  : relative(p.grain, p);
  });
  // A step or two of the coarser type is noise wherever it is seen.
  const Numbers steps = MapPoints(sample, [&](const Point& p) {
    return std::abs(p.r) >= typical ? p.grain / std::max(std::abs(p.x), std::abs(p.r)) : kLeftOut;
  });
  const double least_slope =
      has_even_grain ? 0
                     : std::min(std::max(2 * Median(grains), Quantile(steps, 0.95)), kLargestSlope);

  if (ShareOf(std::ssize(differing), non_zero) > 0.9) {
    if (has_even_grain && Quantile(MapPoints(differing, &Point::size), 0.1) <= Median(grains) / 8) {
      return {2.5 * Median(grains), 0};
    }
    const double slope = std::max(kTimesLowestTenth * Quantile(errors, 0.1), least_slope);
    return slope <= kLargestSlope ? NoiseLimit{slope * typical, slope} : NoiseLimit{};
  }
  // Many are equal: there is no noise, or both sides were rounded to one grid.
  const double low = Quantile(errors, 0.25);
  const double in_grains =
      Quantile(MapPoints(differing, [](const Point& p) { return p.size() / p.grain; }), 0.25);
  if (has_even_grain) return {in_grains > 0 && in_grains <= 1.01 ? 2.5 * Median(grains) : 0, 0};
  const bool is_noise = low <= kMaxRoundingGap || in_grains <= 1.01;
  const double slope = std::max(is_noise ? std::min(16 * low, kLargestSlope) : 0, least_slope);
  return {slope * typical, slope};
}

}  // namespace tensorcmp
