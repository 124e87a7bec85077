#include "core/summary/first_bad_layer.h"

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace tensorcmp {
namespace {

constexpr size_t kMaxSortedBytes = 4 << 20;
constexpr double kLeastJump = 2;
// The first error after exact layers is a jump only as far as it exceeds one rounding to bf16.
constexpr double kFirstRounding = 0x1p-8;

// Two runs may round to f32 differently, however exact the baseline happens to be.
constexpr double kLeastBaselineError = 0x1p-23;

}  // namespace

void FirstBadLayer::Search::Add(const Entry& entry) {
  const auto name = [&](v1::Layer& layer) {
    layer.set_pair_id(entry.pair_id), layer.set_name(entry.name);
  };
  if (entry.has_failed && !found.has_first_failure()) name(*found.mutable_first_failure());
  if (!entry.error) return;
  double& before = level[entry.is_over_baseline];
  const double usual = entry.is_over_baseline ? std::max(before, 1.0)
                       : before > 0           ? before
                                              : kFirstRounding;
  if (const double ratio = *entry.error / usual; ratio >= kLeastJump && ratio > largest_ratio) {
    largest_ratio = ratio;
    v1::Jump& jump = *found.mutable_largest_jump();
    name(*jump.mutable_layer());
    jump.set_before(before);
    jump.set_after(*entry.error);
    jump.set_over_baseline(entry.is_over_baseline);
  }
  before = std::max(before, *entry.error);
}

void FirstBadLayer::Add(const v1::Summary& summary) {
  Entry entry{summary.pair_id(), summary.name(), summary.verdict() == v1::VERDICT_FAIL,
              summary.options().rule() == v1::RULE_BASELINE || summary.has_baseline()};
  if (summary.actual_nan_count() > summary.expected_nan_count() ||
      summary.actual_inf_count() > summary.expected_inf_count()) {
    entry.error = std::numeric_limits<double>::infinity();
  } else if (summary.metrics().has_relative_l2()) {
    const double baseline =
        std::max(summary.baseline().baseline_relative_l2(), kLeastBaselineError);
    entry.error = summary.metrics().relative_l2() / (entry.is_over_baseline ? baseline : 1);
  }
  in_order_.Add(entry);
  if (count_++ != std::ssize(sorted_)) return;
  sorted_bytes_ += sizeof(entry) + entry.name.size();
  if (sorted_bytes_ > kMaxSortedBytes || (!sorted_.empty() && entry.name <= sorted_.back().name)) {
    sorted_ = std::vector<Entry>();
  } else {
    sorted_.push_back(std::move(entry));
  }
}

void FirstBadLayer::Describe(v1::Total& total) const {
  if (count_ < 2 || !in_order_.found.has_first_failure()) return;
  if (sorted_.empty()) return total.MergeFrom(in_order_.found);
  std::vector<Entry> natural = sorted_;
  std::ranges::sort(natural, NaturalLess, &Entry::name);
  Search search;
  for (const Entry& entry : natural) search.Add(entry);
  total.MergeFrom(search.found);
  total.set_in_name_order(true);
}

}  // namespace tensorcmp
