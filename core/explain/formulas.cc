// Detects causes that make each element of actual a function of expected's.
#include <map>

#include "base/text.h"
#include "core/explain/fit.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

struct Formula {
  v1::Cause cause;
  std::string claim;
  Fit fit;
  std::optional<double> value;
};

double Mode(Numbers numbers) {
  std::ranges::sort(numbers);
  std::span<const double> longest;
  for (auto from = numbers.begin(); from != numbers.end();) {
    const auto to = std::upper_bound(from, numbers.end(), *from);
    if (to - from > std::ssize(longest)) longest = {from, to};
    from = to;
  }
  return longest.front();
}

Formula FitClamp(const Evidence& evidence, const Points& points, const Fitter& fitter) {
  double low = kInfinity, high = -kInfinity;
  for (const Points* some : {&points, &evidence.background}) {
    for (const Point& p : *some) low = std::min(low, p.x), high = std::max(high, p.x);
  }
  if (low == high) return {};
  // A limit is a value that actual has more than once where expected is beyond it.
  const auto is_limit = [&](double limit, int sign) {
    return std::ranges::count_if(points, [&](const Point& p) {
             return p.x == limit && sign * (p.r - limit) > 0;
           }) > 1;
  };
  const bool has_low = is_limit(low, -1), has_high = is_limit(high, 1);
  if (!has_low && !has_high) return {};
  const Fit fit = fitter.WeighExactly(
      MapPoints(points, [&](const Point& p) { return std::clamp(p.r, low, high); }),
      has_low + has_high);
  if (has_low && has_high) {
    return {v1::CAUSE_CLAMPED,
            StrCat("Clamped: actual stops at ", NumberText(low), " and at ", NumberText(high)),
            fit};
  }
  return {v1::CAUSE_CLAMPED,
          StrCat("Clamped: actual never goes ", has_low ? "below " : "above ",
                 NumberText(has_low ? low : high)),
          fit, has_low ? low : high};
}

Formula FitConstant(const Points& points, const Fitter& fitter) {
  const double value = Mode(MapPoints(points, &Point::x));
  // Zero needs no fitting, since it is what anyone would have guessed.
  return {v1::CAUSE_UNWRITTEN,
          StrCat("Never written: actual is ", value == 0 ? "zero" : NumberText(value)),
          fitter.WeighExactly(Numbers(points.size(), value), value == 0 ? 0 : 1), value};
}

Formula FitScale(const Points& points, const Fitter& fitter) {
  const double typical = TypicalSize(points);
  const double factor = Median(MapPoints(
      points, [&](const Point& p) { return std::abs(p.r) >= typical ? p.x / p.r : kLeftOut; }));
  if (factor == 0 || !std::isfinite(factor)) return {};
  return {v1::CAUSE_SCALED,
          std::abs(factor + 1) < 0.005
              ? "Scaled: the sign is flipped"
              : StrCat("Scaled: actual is ", NumberText(factor), " times expected"),
          fitter.Weigh(MapPoints(points, [&](const Point& p) { return factor * p.r; }), 1), factor};
}

std::string PlusText(double offset) {
  return StrCat(offset < 0 ? " minus " : " plus ", NumberText(std::abs(offset)));
}

Formula FitOffset(const Points& points, const Fitter& fitter) {
  const double offset = Median(MapPoints(points, [](const Point& p) { return p.x - p.r; }));
  return {v1::CAUSE_OFFSET, "Offset: actual is expected" + PlusText(offset),
          fitter.Weigh(MapPoints(points, [&](const Point& p) { return p.r + offset; }), 1), offset};
}

Formula FitScaleAndOffset(const Points& points, const Fitter& fitter) {
  Points sorted = points;
  std::ranges::stable_sort(sorted, {}, &Point::r);
  Numbers slopes;
  for (size_t low = 0, high = sorted.size() / 2; high < sorted.size(); ++low, ++high) {
    const double run = sorted[high].r - sorted[low].r;
    if (run > 0) slopes.push_back((sorted[high].x - sorted[low].x) / run);
  }
  const double factor = Median(std::move(slopes));
  const double offset =
      Median(MapPoints(points, [&](const Point& p) { return p.x - factor * p.r; }));
  const Numbers guesses = MapPoints(points, [&](const Point& p) { return factor * p.r + offset; });
  // A line that is flat compared with actual's own spread shows no relation.
  if (TypicalDeviation(guesses) <= TypicalDeviation(MapPoints(points, &Point::x)) / 2) return {};
  return {v1::CAUSE_SCALED,
          StrCat("Scaled and offset: actual is ", NumberText(factor), " times expected",
                 PlusText(offset)),
          fitter.Weigh(guesses, 3), factor};
}

v1::Finding DescribeFormula(const Formula& formula, const Evidence& evidence, const Group& group) {
  v1::Finding finding = MakeFinding(formula.cause, formula.claim, evidence, group,
                                    FitText(formula.fit, evidence, group));
  if (formula.value) finding.set_value(*formula.value);
  return finding;
}

// Returns the simplest formula whose fit is convincing, or else the last one tried.
Formula ChooseFormula(const Evidence& evidence, const Points& points) {
  const Fitter fitter(evidence, points);
  if (Formula clamp = FitClamp(evidence, points, fitter); clamp.fit.is_convincing()) return clamp;
  if (Formula constant = FitConstant(points, fitter); constant.fit.is_convincing()) return constant;
  // Where expected's values are all alike, both of these fit.
  Formula scale = FitScale(points, fitter), offset = FitOffset(points, fitter);
  if (!offset.fit.is_convincing()) {
    return scale.fit.is_convincing() ? scale : FitScaleAndOffset(points, fitter);
  }
  return scale.fit.is_convincing() && scale.fit.residual < offset.fit.residual ? scale : offset;
}

}  // namespace

absl::StatusOr<MaybeFinding> FindFormula(const Evidence& evidence, const Group& group) {
  const Formula formula = ChooseFormula(evidence, group.points);
  if (!formula.fit.is_convincing()) return std::nullopt;
  return DescribeFormula(formula, evidence, group);
}

// Each point's factor or offset is guessed from another point that has its index along one axis.
absl::StatusOr<MaybeFinding> FindFormulaByIndex(const Evidence& evidence, const Group& group) {
  const Points& points = group.points;
  const Dims& shape = evidence.reader.shape();
  const double typical = TypicalSize(points);
  // Rounding a row's sum or mean gives the row a common error too, but a small one.
  if (Median(MapPoints(points, &Point::size)) < 0.04 * typical) return std::nullopt;
  const Fitter fitter(evidence, points);
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (group.box.Length(axis) == 1) continue;
    for (const v1::Cause cause : {v1::CAUSE_OFFSET, v1::CAUSE_SCALED}) {
      const bool is_offset = cause == v1::CAUSE_OFFSET;
      std::map<int64_t, const Point*> earlier;
      const auto guess = [&](const Point& p) {
        const Point*& other = earlier[p.index / stride % shape[axis] * 2 + p.part];
        const Point* basis = other;
        if (is_offset || std::abs(p.r) >= typical / 2) other = &p;
        // Equal values would agree under any function.
        if (basis == nullptr || std::abs(basis->r - p.r) <= typical / 8) return kLeftOut;
        return is_offset ? p.r + (basis->x - basis->r) : p.r * (basis->x / basis->r);
      };
      const Fit fit = fitter.Weigh(MapPoints(points, guess), 4);
      if (!fit.is_convincing()) continue;
      v1::Finding finding =
          DescribeFormula({cause,
                           StrCat(is_offset ? "Offset, as by a wrong bias: the difference"
                                            : "Scaled, as by a wrong scale or norm: the factor",
                                  " depends only on the index along axis ", axis),
                           fit},
                          evidence, group);
      finding.add_axes(static_cast<int64_t>(axis));
      return finding;
    }
  }
  return std::nullopt;
}

}  // namespace tensorcmp
