// Computes robust statistics of a sample, which a few wild values cannot move.
#pragma once

#include <algorithm>
#include <vector>

#include "core/explain/reader.h"

namespace tensorcmp {

using Numbers = std::vector<double>;

// Returns the number that this share of them are below, ignoring NaNs, or 0 if there are none.
inline double Quantile(Numbers numbers, double share) {
  std::erase_if(numbers, [](double number) { return std::isnan(number); });
  if (numbers.empty()) return 0;
  const auto at =
      numbers.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(numbers.size()));
  std::ranges::nth_element(numbers, at);
  return *at;
}

inline double Median(Numbers numbers) { return Quantile(std::move(numbers), 0.5); }

// Applies `get` to each point. It may return kLeftOut to leave a point out of a quantile.
template <class Get>
Numbers MapPoints(const Points& points, const Get& get) {
  Numbers numbers(points.size());
  std::ranges::transform(points, numbers.begin(), get);
  return numbers;
}

inline constexpr double kLeftOut = kNotANumber;

// Returns the typical distance from the median, among the numbers that differ from it.
inline double TypicalDeviation(Numbers numbers) {
  const double middle = Median(numbers);
  for (double& number : numbers) number = number == middle ? kLeftOut : std::abs(number - middle);
  return Quantile(std::move(numbers), 0.7);
}

// Returns the median magnitude of expected's non-zero values.
inline double TypicalSize(const Points& points) {
  return Median(
      MapPoints(points, [](const Point& p) { return p.r == 0 ? kLeftOut : std::abs(p.r); }));
}

inline int64_t CountDistinct(Numbers numbers) {
  std::ranges::sort(numbers);
  return std::ranges::unique(numbers).begin() - numbers.begin();
}

inline double ShareOf(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

}  // namespace tensorcmp
