// Detects errors that fill one tile, row, channel or range of memory and spare the rest.
#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"
#include "core/summary/figures.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// Noise in a channel of large values puts a few of its elements far out, and a bug most of them.
constexpr double kLeastDensity = 0.3;
constexpr double kLeastContrast = 8;

struct Place {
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
Place Core(const Points& points, const Dims& shape) {
  Place place{Box::Whole(shape)};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    Dims along;
    for (const Point& p : points) along.push_back(p.index / stride % shape[axis]);
    std::ranges::sort(along);
    const int64_t low = along[along.size() / 10],
                  high = along[along.size() - 1 - along.size() / 10];
    const int64_t reach = (high - low + 1) / 3;
    place.box.first[axis] = *std::ranges::lower_bound(along, low - reach);
    place.box.last[axis] = *(std::ranges::upper_bound(along, high + reach) - 1);
  }
  place.share = ShareOf(
      std::ranges::count_if(points, [&](const Point& p) { return place.Contains(p.index, shape); }),
      std::ssize(points));
  return place;
}

// Returns the typical error over the typical value, or NaN if the values are all the same.
double RelativeError(const Points& points) {
  if (!std::ranges::all_of(points, &Point::is_finite)) return kInfinity;
  const double error = Quantile(
      Each(points, [](const Point& p) { return p.x == 0 && p.r == 0 ? kLeftOut : p.size(); }), 0.7);
  return error / TypicalSize(points);
}

bool StandsOut(const Place& place, const Evidence& evidence, const Group& group) {
  const Dims& shape = evidence.reader.shape();
  Points inside, outside;
  for (const Point& p : group.points) {
    if (place.Contains(p.index, shape)) inside.push_back(p);
  }
  for (const Point& p : evidence.background) {
    if (!place.Contains(p.index, shape)) outside.push_back(p);
  }
  const double error = RelativeError(inside);
  // Padding is exact under any noise, so beside it only a gross error counts.
  if (Spread(Each(outside, &Point::r)) == 0) return error > 0.5;
  const double rounding = Median(Each(outside, &Point::grain)) / TypicalSize(outside) / 2;
  return error > std::min(kLeastContrast * std::max(RelativeError(outside), rounding),
                          std::max(0.5, 4 * RelativeError(outside)));
}

v1::Finding DescribeConfinement(const Place& place, const Evidence& evidence, const Group& group) {
  const Dims& shape = evidence.reader.shape();
  v1::Finding finding;
  finding.set_cause(v1::CAUSE_CONFINED);
  int64_t thick = 0;  // Counts the axes along which the place has more than one element.
  for (size_t axis = 0; axis < shape.size() && !place.stretch; ++axis) {
    if (place.box.Length(axis) < shape[axis]) finding.add_axes(static_cast<int64_t>(axis));
    thick += place.box.Length(axis) > 1 ? 1 : 0;
  }
  std::string where;
  if (place.stretch) {
    where =
        StrCat("one stretch of memory, from ", DimsText(CoordinatesOf(place.stretch->first, shape)),
               " to ", DimsText(CoordinatesOf(place.stretch->second, shape)));
  } else if (thick == 1 && place.box.Length(shape.size() - 1) == shape.back()) {
    where = "one row, " + SliceText(place.box, shape);
  } else if (finding.axes_size() == 1 && place.box.Length(finding.axes(0)) == 1) {
    where = StrCat("one index of axis ", finding.axes(0), ", ", SliceText(place.box, shape));
  } else {
    where = "one tile, " + SliceText(place.box, shape);
  }
  finding.set_text(StrCat(
      "Confined to ", where, " (",
      place.share == 1 ? "all " : StrCat("about ", std::floor(100 * place.share), "% of the "),
      CountText(group.area->count()), group.are_outliers ? " outliers" : " mismatches",
      " are in these ", CountText(place.Volume()), " of ", CountText(evidence.reader.count()),
      " elements)."));
  return finding;
}

}  // namespace

MaybeFinding FindConfinement(const Evidence& evidence, const Group& group) {
  const Area& area = *group.area;
  if (area.count() < 4) return std::nullopt;
  std::vector<Place> places = {{area.box()}, {{}, {{area.first_flat(), area.last_flat()}}}};
  if (4 * places[1].Volume() < 3 * places[0].Volume()) std::swap(places[0], places[1]);
  if (group.are_outliers) places.push_back(Core(group.points, evidence.reader.shape()));
  for (const Place& place : places) {
    const double density = place.share * ShareOf(area.count(), place.Volume());
    if (2 * place.Volume() <= ComparedCount(evidence.summary) && density >= kLeastDensity &&
        place.share >= 0.8 && StandsOut(place, evidence, group)) {
      return DescribeConfinement(place, evidence, group);
    }
  }
  return std::nullopt;
}

}  // namespace tensorcmp
