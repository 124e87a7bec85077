// Weighs how well a guess at actual's values accounts for a sample's errors.
#pragma once

#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {

struct Fit {
  double share = 0;     // Of the error, with the largest errors cut down to the usual size.
  double bits = 0;      // Minus the logarithm of the chance that noise would fit as well.
  double residual = 1;  // What is typically left of an error.

  bool is_convincing() const { return share >= 0.75 && bits >= 16; }
};

class Fitter {
 public:
  // `points` must outlive it.
  Fitter(const Evidence& evidence, const Points& points)
      : points_(points), noise_(evidence.noise), spread_(Spread(Each(points, &Point::x))) {}

  // How far from a guess actual may be, for that to explain its error.
  double Slack(const Point& point, double guess) const;
  // `guesses` has one for each point, or NaN. `fitted` numbers were taken from these very points.
  Fit Weigh(const Numbers& guesses, int fitted) const;
  // The same, where only the very value counts.
  Fit WeighExactly(const Numbers& guesses, int fitted) const { return Weigh(guesses, fitted, 0); }

 private:
  Fit Weigh(const Numbers& guesses, int fitted, double slack_share) const;

  const Points& points_;
  NoiseLimit noise_;
  double spread_;
};

// "that explains 96% of the error of 512 sampled outliers"
std::string FitText(const Fit& fit, const Evidence& evidence, const Group& group);

}  // namespace tensorcmp
