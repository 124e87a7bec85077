#include "client/report/limits.h"

#include <cmath>

#include "core/summary/figures.h"

namespace tensorcmp {

std::vector<LimitUse> LimitUses(const v1::GateResult& gate) {
  // A merge of several jobs puts the job's name before the gate.
  const size_t colon = gate.gate().rfind(": ");
  const absl::StatusOr<Gate> parsed =
      Gate::Parse(std::string_view(gate.gate()).substr(colon == std::string::npos ? 0 : colon + 2));
  const std::optional<double> share =
      parsed.ok() && gate.has_value() ? parsed->ShareOfLimit(gate.value()) : std::nullopt;
  if (!share || std::isnan(*share)) return {};
  return {{gate.gate(), *share}};
}

std::vector<LimitUse> LimitUses(const v1::Summary& summary) {
  std::vector<LimitUse> uses;
  const auto add = [&](const char* figure, double limit = 1) {
    const std::optional<double> value = FindFigure(figure)->In(summary);
    if (value && limit > 0 && !std::isnan(*value / limit)) uses.push_back({figure, *value / limit});
  };
  const v1::Options& options = summary.options();
  if (options.max_mismatch_fraction() > 0) {
    add("mismatchCount",
        options.max_mismatch_fraction() * static_cast<double>(summary.finite_count()));
  } else {
    add("worst");
  }
  add("shareOfLimit");
  add("actualError", summary.baseline().error_limit());
  add("varianceRatio");
  add("biasRatio", options.data_set() >= 3 ? 1 : 0);
  add("meanMismatchError", options.mindspore_threshold());
  for (const v1::GateResult& gate : summary.gates()) {
    std::ranges::move(LimitUses(gate), std::back_inserter(uses));
  }
  return uses;
}

double LargestShare(const std::vector<LimitUse>& uses, v1::Verdict verdict) {
  double largest = 0;
  for (const LimitUse& use : uses) largest = std::max(largest, use.share);
  return verdict != v1::VERDICT_PASS && largest < 1 ? HUGE_VAL : largest;
}

}  // namespace tensorcmp
