// Detects NaNs and infinities that expected does not have.
#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {

Findings FindNonFinite(const Evidence& evidence, const Group& outliers) {
  const v1::Summary& summary = evidence.summary;
  const int64_t nans = summary.actual_nan_count() - summary.expected_nan_count();
  const int64_t infinities = summary.actual_inf_count() - summary.expected_inf_count();
  // The outliers' box locates these values only if they are the only outliers.
  const auto group_of = [&](int64_t count) {
    return Group{
        true, outliers.area,
        count == outliers.area->count() ? outliers.box : Box::Whole(evidence.reader.shape())};
  };
  const auto counts = [](int64_t actual, int64_t expected) {
    return absl::StrCat("actual has ", CountText(actual), " and expected ",
                        expected > 0 ? CountText(expected) : "none");
  };
  Findings findings;
  if (nans > 0) {
    findings.push_back(MakeFinding(
        v1::CAUSE_UNWRITTEN, "Never written, or an invalid operation: NaN", evidence,
        group_of(nans), counts(summary.actual_nan_count(), summary.expected_nan_count())));
    findings.back().set_value(kLeftOut);
  }
  if (infinities > 0) {
    const double least = std::ranges::min(MapPoints(outliers.points, [](const Point& p) {
      return std::isinf(p.x) && std::isfinite(p.r) ? std::abs(p.r) : kInfinity;
    }));
    // An overflow of the result itself spares the small values, and a fill does not.
    const bool spares_small = std::isfinite(least) && least >= TypicalSize(evidence.background);
    const Group group = group_of(infinities);
    const bool is_fill = !spares_small && infinities > 3 && infinities == group.box.Volume();
    std::string grounds = counts(summary.actual_inf_count(), summary.expected_inf_count());
    if (spares_small) grounds += ", where |expected| is at least " + NumberText(least);
    findings.insert(infinities > nans ? findings.begin() : findings.end(),
                    MakeFinding(is_fill ? v1::CAUSE_UNWRITTEN : v1::CAUSE_OVERFLOWED,
                                is_fill ? "Never written: infinities"
                                        : "An overflow or a division by zero: infinities",
                                evidence, group, grounds));
  }
  return findings;
}

}  // namespace tensorcmp
