// Weighs how well a guess at actual's values accounts for a sample's errors.
#pragma once

#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {

struct Fit {
  double share = 0;  // The guess explains this share of the error, with the largest errors capped.
  double bits = 0;   // This is -log2 of the chance that noise would fit as well.
  double residual = 1;  // The guess typically leaves this share of an error.

  bool is_convincing() const { return share >= 0.75 && bits >= 16; }
};

class Fitter {
 public:
  // `points` must outlive this object.
  Fitter(const Evidence& evidence, const Points& points)
      : points_(points),
        noise_(evidence.noise),
        spread_(TypicalDeviation(MapPoints(points, &Point::x))) {}

  // Returns how far actual may be from a guess that still explains its error.
  double Slack(const Point& point, double guess) const;
  // `guesses` has a value or NaN for each point, made with `fitted` parameters taken from these
  // same points. `slack_share` scales Slack.
  Fit Weigh(const Numbers& guesses, int fitted, double slack_share = 1) const;
  Fit WeighExactly(const Numbers& guesses, int fitted) const { return Weigh(guesses, fitted, 0); }

 private:
  const Points& points_;
  NoiseLimit noise_;
  double spread_;
};

// Returns text such as "that explains 96% of the error of 512 sampled outliers".
std::string FitText(const Fit& fit, const Evidence& evidence, const Group& group);

}  // namespace tensorcmp
