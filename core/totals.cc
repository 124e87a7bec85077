#include "core/totals.h"

#include <algorithm>

namespace tensorcmp {

void Totals::Mean::Add(double value, int64_t count) {
  sum += static_cast<long double>(value) * count;
  weight += count;
}

void Totals::Add(const v1::Summary& summary) {
  verdict_ = std::max(verdict_, summary.verdict());
  first_bad_layer_.Add(summary);
  const v1::Metrics& metrics = summary.metrics();
  if (metrics.has_mae()) mae_.Add(metrics.mae(), summary.finite_count());
  mae_overflowed_ |= summary.finite_count() > 0 && !metrics.has_mae();
  if (metrics.has_cosine()) cosine_.Add(metrics.cosine());
  if (metrics.has_mean_mismatch_error()) mismatch_error_.Add(metrics.mean_mismatch_error());
}

v1::Outcome Totals::Conclude(std::span<const Gate> gates) const {
  v1::Outcome outcome;
  outcome.set_verdict(verdict_);
  v1::Total& total = *outcome.mutable_total();
  if (mae_.weight > 0 && !mae_overflowed_) total.set_mae(mae_.value());
  if (cosine_.weight > 0) total.set_mean_cosine(cosine_.value());
  if (mismatch_error_.weight > 0) total.set_mean_mismatch_error(mismatch_error_.value());
  first_bad_layer_.Describe(total);
  for (const Gate& gate : gates) {
    v1::GateResult result = gate.Apply(total);
    if (!result.passed()) outcome.set_verdict(std::max(verdict_, v1::VERDICT_FAIL));
    *total.add_gates() = std::move(result);
  }
  return outcome;
}

}  // namespace tensorcmp
