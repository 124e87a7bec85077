// Detects values that were rounded through a narrower type than the one that holds them now.
#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

struct Grid {
  std::string name;
  UlpScale scale;
};

const std::vector<Grid>& Grids() {
  static const std::vector<Grid> grids = [] {
    std::vector<Grid> all;
    for (const TypeInfo& info : kPlainTypes) {
      if (IsFloat(info.type)) all.push_back({info.name, UlpScaleOf(info.type)});
    }
    all.push_back({"tf32", {kExponentBits, 0x1p-126, 0x1p-10}});
    all.push_back({"an integer type", {}});
    return all;
  }();
  return grids;
}

double Nearest(const Grid& grid, double value) {
  return value - std::remainder(value, Ulp(grid.scale, value));
}

// Returns how far a value is from the grid, in the grid's steps.
double Distance(const Grid& grid, double value) {
  const double steps = value / Ulp(grid.scale, value);
  return std::abs(steps - std::nearbyint(steps));
}

// Returns -log2 of the chance that one side would be as near the grid by accident, or 0 if the
// grid does not account for the errors.
double GridEvidenceBits(const Grid& grid, const UlpScale& own, const Points& points,
                        double Point::* side, double Point::* other, double typical) {
  constexpr double kNear = 1.0 / 16;
  const auto most_misses = std::ssize(points) / 16;
  int64_t informative = 0, misses = 0, others_near = 0;
  double bits = 0;
  for (const Point& p : points) {
    const double step = Ulp(grid.scale, p.*side), finest = Ulp(own, p.*side) / step;
    const bool is_too_far = p.size() > 2 * Ulp(grid.scale, std::max(std::abs(p.r), typical));
    const bool is_informative = p.*side != 0 && finest <= 0.25;
    const double distance = is_informative ? Distance(grid, p.*side) : 0;
    if ((is_too_far || distance > kNear) && ++misses > most_misses) return 0;
    if (!is_informative || distance > kNear) continue;
    ++informative;
    others_near += Distance(grid, p.*other) <= kNear ? 1 : 0;
    bits -= std::log2(std::max(2 * distance, finest));
  }
  const bool is_on_grid = misses <= informative / 8 && ShareOf(others_near, informative) <= 0.6;
  return is_on_grid ? bits - 4 * static_cast<double>(misses) : 0;
}

}  // namespace

absl::StatusOr<MaybeFinding> FindNarrowing(const Evidence& evidence, const Group& group) {
  const OperandTypes& types = evidence.reader.plan().types;
  const double typical = TypicalSize(evidence.background);
  for (const Role side : kSides) {
    const DType type = IsComplex(types.of[side]) ? Info(types.of[side]).carrier : types.of[side];
    if (!IsFloat(type) || types.Has(ScaleOf(side))) continue;
    const auto own = side == kActual ? &Point::x : &Point::r;
    const auto other = side == kActual ? &Point::r : &Point::x;
    const Grid* best = nullptr;
    double most_bits = 24;
    for (const Grid& grid : Grids()) {
      const double bits =
          GridEvidenceBits(grid, UlpScaleOf(type), group.points, own, other, typical);
      if (bits > most_bits) best = &grid, most_bits = bits;
    }
    if (best == nullptr) continue;
    // A constant or two is on many grids, and so are values that crowd near them.
    const auto nearest = [&](const Point& p) { return Nearest(*best, p.*own); };
    if (CountDistinct(MapPoints(group.points, nearest)) < 4) continue;
    return MakeFinding(
        v1::CAUSE_NARROWED,
        absl::StrCat("Rounded through ", best->name, ": ", side == kActual ? "actual" : "expected",
                     " is stored as ", Info(type).name, " but has only that type's values"),
        evidence, group,
        absl::StrCat("seen in ", SampleText(evidence, group),
                     ", whose errors are within two of its steps"));
  }
  return std::nullopt;
}

}  // namespace tensorcmp
