// This file defines the passes, and lists which of them a pair takes.
#include "core/limits.h"
#include "core/options/rules.h"
#include "core/pass/pass.h"
#include "core/summary/metrics.h"
#include "core/summary/summary.h"
#include "kernels/reduce/row_tally.h"

namespace tensorcmp {
namespace {

constexpr std::pair<Role, Role> kScalingRoles[] = {{kActualScale, kExpectedScale},
                                                   {kActualZero, kExpectedZero}};

// Returns a plan with no rule, under the pair's masks, in which expected or the baseline stands in
// for actual.
Plan StandInPlan(const OpenPair& pair, Role stand_in) {
  const Plan& own = pair.plan.plan;
  OperandTypes types = own.types;
  types.of[kActual] = pair.types.of[stand_in];
  for (const auto& [actuals, expecteds] : kScalingRoles) {
    types.Remove(actuals);
    if (stand_in != kExpected || !types.Has(expecteds)) continue;
    types.Add(actuals, types.of[expecteds], types.Shift(expecteds));
  }
  Plan plan = PlanFor(types);
  plan.equal_nan = own.equal_nan, plan.is_masked = own.is_masked,
  plan.ignore_below = own.ignore_below;
  for (Scaling& scaling : plan.general.scalings) {
    scaling.global_scale = own.general.scalings[kExpected].global_scale;
  }
  return plan;
}

Span StandInSpan(Span span, Role stand_in) {
  const auto replace = [&](Role role, Role by) {
    span.data[role] = span.data[by], span.memory[role] = span.memory[by];
  };
  replace(kActual, stand_in);
  for (const auto& [actuals, expecteds] : kScalingRoles) replace(actuals, expecteds);
  return span;
}

// This takes the metrics of a stand-in, both with and without fills.
class StandInPass : public Pass {
 public:
  StandInPass(const OpenPair& pair, Role stand_in)
      : tallies_(StandInPlan(pair, stand_in), 0, true), stand_in_(stand_in) {}

  void Queue(Span span, Batch& batch) override {
    if (tallies_.Queue(StandInSpan(span, stand_in_), batch.spans))
      batch.may_rerun.push_back(&tallies_);
  }

 protected:
  FillTallies tallies_;

 private:
  Role stand_in_;
};

// For atol_rms, expected is compared with itself, so actual has no say in its own tolerance.
class RmsPass final : public StandInPass {
 public:
  explicit RmsPass(const OpenPair& pair) : StandInPass(pair, kExpected) { tallies_.SkipExtrema(); }

  void Finish(PassContext& context) override {
    PairPlan& plan = context.pair.plan;
    const absl::Status status = SetAtol(context.pair.element_count, plan);
    if (!OkOrSetError(context.summary, status, v1::ERROR_REASON_OPTIONS)) return;
    *context.summary.mutable_options() = plan.in_force;
  }

 private:
  absl::Status SetAtol(int64_t count, PairPlan& plan) const {
    const FillTotals totals = tallies_.Totals();
    const Partial& data = totals.FillCount(count) > 0 ? totals.unfilled : totals.whole;
    const double atol = plan.in_force.atol_rms() *
                        static_cast<double>(Rms(data, kOfExpected, FiniteCount(data, count)));
    if (!std::isfinite(atol)) {
      return Invalid("atol_rms times expected's root mean square is beyond fp64's range; set atol");
    }
    plan.in_force.set_atol(atol);
    return RuleOf(plan.in_force).resolve(plan.in_force, plan.plan);
  }
};

class BaselinePass final : public StandInPass {
 public:
  explicit BaselinePass(const OpenPair& pair) : StandInPass(pair, kBaseline) {}

  void Finish(PassContext& context) override {
    context.baseline = std::make_unique<FillTotals>(tallies_.Totals());
  }
};

class LogitsPass final : public TallyPass<RowTally> {
 public:
  explicit LogitsPass(const OpenPair& pair) : TallyPass(RowTally(pair.plan.plan)) {}

  void Finish(PassContext& context) override { SummarizeLogits(tally_.Total(), context.summary); }
};

// This takes the pair's own metrics, lists its mismatches and gives the verdict.
class MetricsPass final : public Pass {
 public:
  MetricsPass(const OpenPair& pair, int64_t max_listed)
      : tallies_(pair.plan.plan, std::min(ListLimit(pair.plan.in_force), max_listed),
                 pair.types.Has(kBaseline)) {}

  void Queue(Span span, Batch& batch) override {
    if (tallies_.Queue(span, batch.spans)) batch.may_rerun.push_back(&tallies_);
  }

  int64_t TileBytes() const override {
    return tallies_.whole().wanted() > kMismatchesPerMessage ? sizeof(Element) * kTileElements : 0;
  }

  std::vector<Element> TakeListed() override { return tallies_.whole().TakeListed(); }

  void Finish(PassContext& context) override {
    const OpenPair& pair = context.pair;
    v1::Summary& summary = context.summary;
    if (context.baseline != nullptr) {
      const absl::Status status = SummarizeBaseline(pair.plan, tallies_.Totals(), *context.baseline,
                                                    pair.element_count, summary);
      if (!OkOrSetError(summary, status, v1::ERROR_REASON_BASELINE, kRoleNames[kBaseline])) return;
    }
    Summarize(pair.plan, tallies_.whole().Total(), pair.element_count, summary);
    summary.set_mismatches_shortened(
        std::min(ListLimit(pair.plan.in_force), summary.mismatch_count()) > kMaxListedPerPair);
  }

 private:
  FillTallies tallies_;
};

}  // namespace

Passes MakePasses(Round round, const PassContext& context) {
  const OpenPair& pair = context.pair;
  Passes passes;
  if (round == kExpectedRound) {
    if (pair.plan.in_force.has_atol_rms()) passes.push_back(std::make_unique<RmsPass>(pair));
    return passes;
  }
  if (pair.types.Has(kBaseline)) passes.push_back(std::make_unique<BaselinePass>(pair));
  if (pair.plan.plan.logits.top_k > 0) passes.push_back(std::make_unique<LogitsPass>(pair));
  passes.push_back(std::make_unique<MetricsPass>(pair, context.max_listed));
  return passes;
}

}  // namespace tensorcmp
