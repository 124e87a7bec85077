#include "client/report/selection.h"

#include <cmath>

#include "client/report/limits.h"

namespace tensorcmp {
namespace {

// A figure covers only the finite pairs, so a failure that it cannot show must not sink from view.
double Badness(const v1::Summary& summary, const Figure* figure) {
  const bool passes = summary.verdict() == v1::VERDICT_PASS;
  if (!passes && HasNewNonFinite(summary)) return HUGE_VAL;
  if (figure == nullptr) return LargestShare(LimitUses(summary), summary.verdict());
  const std::optional<double> value = figure->In(summary);
  if (value && !std::isnan(*value)) return figure->ErrorOf(*value);
  return passes ? -HUGE_VAL : HUGE_VAL;
}

}  // namespace

SelectedView::SelectedView(const ReportView& whole, const Selection& selection)
    : whole_(whole), sort_(selection.sort) {
  const bool sorts = sort_ != nullptr || selection.top;
  std::vector<double> badness(whole.size());
  whole.ForEach([&](size_t index, const v1::Summary& summary) {
    if (selection.failures_only && summary.verdict() == v1::VERDICT_PASS) return;
    positions_.push_back(index);
    if (sorts) badness[index] = Badness(summary, sort_);
  });
  std::ranges::stable_sort(positions_, std::greater(), [&](size_t i) { return badness[i]; });
  if (selection.top && *selection.top < std::ssize(positions_)) positions_.resize(*selection.top);
}

}  // namespace tensorcmp
