#include "core/explain/fit.h"

#include <numeric>

namespace tensorcmp {

double Fitter::Slack(const Point& point, double guess) const {
  // Without the spread, anything far from expected would pass for a constant offset.
  const double noise = std::isfinite(noise_.base) ? noise_.At(guess) / 4 : 0;
  return std::min(point.size() / 3,
                  std::max({spread_ / 4, std::abs(guess) / 64, 1.5 * point.grain, noise}));
}

Fit Fitter::Weigh(const Numbers& guesses, int fitted, double slack_share) const {
  // Where both the error and the guess's claim are within a rounding, a point says nothing.
  Numbers weights(points_.size(), kLeftOut), bits, residuals;
  for (size_t i = 0; i < points_.size(); ++i) {
    const double larger = std::max(std::abs(guesses[i] - points_[i].r), points_[i].size());
    if (larger > 0.75 * points_[i].grain) weights[i] = larger;
  }
  const double cap = Quantile(weights, 0.75);
  double explained = 0, total = 0, misses = 0;
  for (size_t i = 0; i < points_.size(); ++i) {
    if (std::isnan(weights[i])) continue;
    const Point& point = points_[i];
    const double weight = std::min(weights[i], cap), left = std::abs(point.x - guesses[i]);
    total += weight;
    if (point.size() == 0 || left > slack_share * Slack(point, guesses[i])) {
      misses += weight / cap;
      continue;
    }
    explained += weight;
    residuals.push_back(left / point.size());
    bits.push_back(-std::log2(std::min(0.5, 3 * std::max(left, point.grain / 2) / point.size())));
  }
  if (std::ssize(bits) <= fitted) return {};
  std::ranges::sort(bits);
  return {explained / total,
          std::accumulate(bits.begin(), bits.end() - fitted, 0.0) - 2 * std::min(misses, 8.0),
          Quantile(std::move(residuals), 0.7)};
}

std::string FitText(const Fit& fit, const Evidence& evidence, const Group& group) {
  return absl::StrCat("that explains ", static_cast<int>(100 * fit.share + 1e-6),
                      "% of the error of ", SampleText(evidence, group));
}

}  // namespace tensorcmp
