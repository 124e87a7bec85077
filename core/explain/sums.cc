// Detects causes that lie in how a sum's inputs were read: a wrong stride, or missing terms.
#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

constexpr int64_t kLeastSlice = 8, kSliceProbes = 64;
constexpr double kMostDropped = 0.55;

double MeanOf(const Points& points, const auto& get) {
  double sum = 0;
  for (const Point& p : points) sum += get(p);
  return sum / static_cast<double>(points.size());
}

// Returns the typical error over expected's typical deviation. Unrelated values give about 1.4.
double Unrelatedness(const Points& points) {
  return Quantile(MapPoints(points, &Point::size), 0.7) /
         TypicalDeviation(MapPoints(points, &Point::r));
}

absl::StatusOr<Points> FinitePointsIn(PairReader& reader, int64_t first, int64_t count) {
  std::vector<int64_t> indices(std::min(count, kSliceProbes));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    indices[i] = first + count / std::ssize(indices) * i;
  }
  TENSORCMP_ASSIGN_OR_RETURN(Points points, reader.PointsAt(indices));
  std::erase_if(points, [](const Point& p) { return !p.is_finite(); });
  return points;
}

}  // namespace

// Index 0 times any stride is 0, so the first slice is right. The others come from other inputs,
// and so look like expected's values without being related to them.
absl::StatusOr<MaybeFinding> FindWrongInputStride(const Evidence& evidence,
                                                  const Group& /*group*/) {
  const Points& all = evidence.background;
  const double spread =
      TypicalDeviation(MapPoints(all, &Point::x)) / TypicalDeviation(MapPoints(all, &Point::r));
  const bool is_like_other_values = Unrelatedness(all) > 0.7 && spread > 0.5 && spread < 2;
  if (!is_like_other_values) return std::nullopt;
  const Dims& shape = evidence.reader.shape();
  int64_t slice = evidence.reader.count();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    slice /= shape[axis];
    if (shape[axis] == 1 || slice < kLeastSlice) continue;
    TENSORCMP_ASSIGN_OR_RETURN(const Points first, FinitePointsIn(evidence.reader, 0, slice));
    TENSORCMP_ASSIGN_OR_RETURN(const Points second, FinitePointsIn(evidence.reader, slice, slice));
    const bool parts_here = std::ssize(first) >= kLeastSlice && Unrelatedness(first) < 0.05 &&
                            Unrelatedness(second) > 0.5;
    if (!parts_here) continue;
    v1::Finding finding;
    finding.set_cause(v1::CAUSE_WRONG_STRIDE);
    finding.set_text(absl::StrCat("Wrong stride in an input, probably: only index 0 along axis ",
                                  axis, " is right (after the first ", CountText(slice),
                                  " elements, the values are of the right size but unrelated)."));
    finding.add_axes(static_cast<int64_t>(axis));
    return finding;
  }
  return std::nullopt;
}

// Noise is unrelated to expected, but the terms that a sum has dropped are part of expected and
// unrelated to actual. So sum(d * x) / sum(d * d) is near 1 for noise, and near 0 for them.
absl::StatusOr<MaybeFinding> FindDroppedTerms(const Evidence& evidence, const Group& group) {
  const v1::Metrics& metrics = evidence.summary.metrics();
  const double share = std::pow(metrics.relative_l2(), 2), cosine = metrics.cosine();
  if (share <= 1e-5 || share > kMostDropped) return std::nullopt;
  const double ratio = cosine * std::sqrt(std::max(share - (1 - cosine * cosine), 0.0)) / share;

  // The sample tells how far chance alone would move that ratio.
  const Points& points = group.points;
  const auto squared = [](const Point& p) { return std::pow(p.x - p.r, 2); };
  const double errors = MeanOf(points, squared);
  const auto count =
      static_cast<double>(group.are_outliers ? group.area->count() : group.box.Volume());
  const double deviation =
      std::sqrt(MeanOf(points, [&](const Point& p) { return squared(p) * p.r * p.r; }) / count) /
      errors;
  // Zeros are unrelated to any error too, and so are values that have been rounded to a float type.
  const double rounding = MeanOf(points, [](const Point& p) { return p.grain * p.grain; }) / 12;
  const double at_zeros = MeanOf(points, [&](const Point& p) { return p.x == 0 ? squared(p) : 0; });
  if (!(deviation <= 0.2) || at_zeros > errors / 4 || rounding > errors / 3 ||
      ratio > std::clamp(3 * deviation, 0.1, 0.35)) {
    return std::nullopt;
  }
  const double lost = errors / MeanOf(points, [](const Point& p) { return p.r * p.r; });
  const double missing =
      group.box.Volume() == evidence.reader.count() && !group.are_outliers ? share : lost;
  if (missing > kMostDropped) return std::nullopt;
  return MakeFinding(
      v1::CAUSE_DROPPED_TERMS,
      absl::StrCat("Dropped terms, as when a sum's last block is left out: about 1 in ",
                   std::lround(1 / missing), " is missing"),
      evidence, group, "the errors are part of expected and unrelated to actual, unlike noise");
}

}  // namespace tensorcmp
