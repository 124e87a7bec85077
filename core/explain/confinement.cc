// Detects errors that fill one tile, row, channel or range of memory and spare the rest.
#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"
#include "core/summary/figures.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// Noise in a channel of large values puts a few of its elements far out, and a bug most of them.
constexpr double kMinDensity = 0.3;
constexpr double kMinContrast = 8;

struct ErrorRegion {
  Box box;
  std::optional<std::pair<int64_t, int64_t>> stretch;  // If set, flat indices replace the box.
  double share = 1;  // It holds this share of the marked elements.

  int64_t Volume() const { return stretch ? stretch->second - stretch->first + 1 : box.Volume(); }
  bool Contains(int64_t index, const Dims& shape) const {
    return stretch ? stretch->first <= index && index <= stretch->second
                   : box.Contains(CoordinatesOf(index, shape));
  }
};

// Returns the sample's bounding box, ignoring stray points.
ErrorRegion TrimmedBox(const Points& points, const Dims& shape) {
  ErrorRegion region{Box::Whole(shape)};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    Dims along;
    for (const Point& p : points) along.push_back(p.index / stride % shape[axis]);
    std::ranges::sort(along);
    const int64_t low = along[along.size() / 10],
                  high = along[along.size() - 1 - along.size() / 10];
    const int64_t reach = (high - low + 1) / 3;
    region.box.first[axis] = *std::ranges::lower_bound(along, low - reach);
    region.box.last[axis] = *(std::ranges::upper_bound(along, high + reach) - 1);
  }
  region.share =
      ShareOf(std::ranges::count_if(
                  points, [&](const Point& p) { return region.Contains(p.index, shape); }),
              std::ssize(points));
  return region;
}

// Returns the typical error over the typical value, or NaN if the values are all the same.
double RelativeError(const Points& points) {
  if (!std::ranges::all_of(points, &Point::is_finite)) return kInfinity;
  const double error = Quantile(
      MapPoints(points, [](const Point& p) { return p.x == 0 && p.r == 0 ? kLeftOut : p.size(); }),
      0.7);
  return error / TypicalSize(points);
}

bool StandsOut(const ErrorRegion& region, const Evidence& evidence, const Group& group) {
  const Dims& shape = evidence.reader.shape();
  const auto is_inside = [&](const Point& p) { return region.Contains(p.index, shape); };
  Points inside, outside;
  std::ranges::copy_if(group.points, std::back_inserter(inside), is_inside);
  std::ranges::remove_copy_if(evidence.background, std::back_inserter(outside), is_inside);
  const double error = RelativeError(inside);
  // Padding is exact under any noise, so beside it only a gross error counts.
  if (TypicalDeviation(MapPoints(outside, &Point::r)) == 0) return error > 0.5;
  const double rounding = Median(MapPoints(outside, &Point::grain)) / TypicalSize(outside) / 2;
  return error > std::min(kMinContrast * std::max(RelativeError(outside), rounding),
                          std::max(0.5, 4 * RelativeError(outside)));
}

v1::Finding DescribeConfinement(const ErrorRegion& region, const Evidence& evidence,
                                const Group& group) {
  const Dims& shape = evidence.reader.shape();
  v1::Finding finding;
  finding.set_cause(v1::CAUSE_CONFINED);
  int64_t long_axes = 0;  // Counts the axes along which the region has more than one element.
  for (size_t axis = 0; axis < shape.size() && !region.stretch; ++axis) {
    if (region.box.Length(axis) < shape[axis]) finding.add_axes(static_cast<int64_t>(axis));
    long_axes += region.box.Length(axis) > 1 ? 1 : 0;
  }
  std::string where;
  if (region.stretch) {
    where = StrCat("one stretch of memory, from ",
                   DimsText(CoordinatesOf(region.stretch->first, shape)), " to ",
                   DimsText(CoordinatesOf(region.stretch->second, shape)));
  } else if (long_axes == 1 && region.box.Length(shape.size() - 1) == shape.back()) {
    where = "one row, " + SliceText(region.box, shape);
  } else if (finding.axes_size() == 1 && region.box.Length(finding.axes(0)) == 1) {
    where = StrCat("one index of axis ", finding.axes(0), ", ", SliceText(region.box, shape));
  } else {
    where = "one tile, " + SliceText(region.box, shape);
  }
  finding.set_text(StrCat(
      "Confined to ", where, " (",
      region.share == 1 ? "all " : StrCat("about ", std::floor(100 * region.share), "% of the "),
      CountText(group.area->count()), group.are_outliers ? " outliers" : " mismatches",
      " are in these ", CountText(region.Volume()), " of ", CountText(evidence.reader.count()),
      " elements)."));
  return finding;
}

}  // namespace

MaybeFinding FindConfinement(const Evidence& evidence, const Group& group) {
  const Area& area = *group.area;
  if (area.count() < 4) return std::nullopt;
  std::vector<ErrorRegion> regions = {{area.box()}, {{}, {{area.first_flat(), area.last_flat()}}}};
  if (4 * regions[1].Volume() < 3 * regions[0].Volume()) std::swap(regions[0], regions[1]);
  if (group.are_outliers) regions.push_back(TrimmedBox(group.points, evidence.reader.shape()));
  for (const ErrorRegion& region : regions) {
    const double density = region.share * ShareOf(area.count(), region.Volume());
    if (2 * region.Volume() <= ComparedCount(evidence.summary) && density >= kMinDensity &&
        region.share >= 0.8 && StandsOut(region, evidence, group)) {
      return DescribeConfinement(region, evidence, group);
    }
  }
  return std::nullopt;
}

}  // namespace tensorcmp
