#include "core/summary/totals.h"

#include <algorithm>

namespace tensorcmp {

void Totals::Mean::Add(bool has_value, double value, int64_t count) {
  is_complete &= has_value;
  sum += static_cast<long double>(value) * count;
  weight += count;
}

void Totals::Add(const v1::Summary& summary) {
  verdict_ = std::max(verdict_, summary.verdict());
  first_bad_layer_.Add(summary);
  const v1::Metrics& metrics = summary.metrics();
  if (summary.finite_count() == 0) return;
  mae_.Add(metrics.has_mae(), metrics.mae(), summary.finite_count());
  cosine_.Add(metrics.has_cosine(), metrics.cosine());
  mismatch_error_.Add(metrics.has_mean_mismatch_error(), metrics.mean_mismatch_error());
}

v1::Outcome Totals::Conclude(std::span<const Gate> gates) const {
  v1::Outcome outcome;
  outcome.set_verdict(verdict_);
  v1::Total& total = *outcome.mutable_total();
  if (mae_.exists()) total.set_mae(mae_.value());
  if (cosine_.exists()) total.set_mean_cosine(cosine_.value());
  if (mismatch_error_.exists()) total.set_mean_mismatch_error(mismatch_error_.value());
  first_bad_layer_.Describe(total);
  for (const Gate& gate : gates) {
    v1::GateResult result = gate.Apply(total);
    if (!result.passed()) outcome.set_verdict(std::max(verdict_, v1::VERDICT_FAIL));
    *total.add_gates() = std::move(result);
  }
  return outcome;
}

}  // namespace tensorcmp
