// This file defines the passes, and lists which of them a pair takes.
#include "core/limits.h"
#include "core/options/rules.h"
#include "core/pass/pass.h"
#include "core/summary/metrics.h"
#include "core/summary/summary.h"
#include "core/wire/partial.h"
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
    span.strided[role] = span.strided[by];
  };
  replace(kActual, stand_in);
  for (const auto& [actuals, expecteds] : kScalingRoles) replace(actuals, expecteds);
  return span;
}

// Expected stands in for actual while its size is found, so actual has no say in its own tolerance.
class RmsPass final : public TallyPass<TreeTally<ExpectedSums>> {
 public:
  explicit RmsPass(const OpenPair& pair)
      : TallyPass(TreeTally<ExpectedSums>(StandInPlan(pair, kExpected))) {}

  void Queue(Span span, Batch& batch) override {
    TallyPass::Queue(StandInSpan(span, kExpected), batch);
  }

  void Finish(PassContext& context) override {
    context.expected = SizeOf(tally_.Total(), context.pair.types);
    PairPlan& plan = context.pair.plan;
    if (!plan.in_force.has_atol_rms()) return;
    const absl::Status status = SetAtol(plan.in_force.atol_rms() * context.expected.rms, plan);
    if (!OkOrSetError(context.summary, status, v1::ERROR_REASON_OPTIONS)) return;
    *context.summary.mutable_options() = plan.in_force;
  }

 private:
  static absl::Status SetAtol(double atol, PairPlan& plan) {
    if (!std::isfinite(atol)) {
      return Invalid("atol_rms times expected's root mean square is beyond fp64's range; set atol");
    }
    plan.in_force.set_atol(atol);
    return RuleOf(plan.in_force).resolve(plan.in_force, plan.plan);
  }
};

// For the rule baseline, this takes the baseline's metrics both with and without fills.
class BaselinePass final : public Pass {
 public:
  explicit BaselinePass(const OpenPair& pair) : tallies_(StandInPlan(pair, kBaseline), 0, true) {}

  void Queue(Span span, Batch& batch) override {
    if (tallies_.Queue(StandInSpan(span, kBaseline), batch.spans)) {
      batch.may_rerun.push_back(&tallies_);
    }
  }

  void Finish(PassContext& context) override {
    context.baseline = std::make_unique<FillTotals>(tallies_.Totals());
  }

 private:
  FillTallies tallies_;
};

// This takes the figures of the rule auto, and the baseline's if there is one.
class AutoPass final : public Pass {
 public:
  explicit AutoPass(const PassContext& context) : own_(context.pair.plan.plan, context) {
    if (!context.pair.types.Has(kBaseline)) return;
    const Plan plan = StandInPlan(context.pair, kBaseline);
    good_.emplace(plan, context);
    good_metrics_.emplace(plan, 0).SkipExtrema();
  }

  void Queue(Span span, Batch& batch) override {
    batch.spans.emplace_back(span).tally = &own_.tally;
    if (!good_) return;
    const Span stand_in = StandInSpan(span, kBaseline);
    batch.spans.emplace_back(stand_in).tally = &good_->tally;
    batch.spans.emplace_back(stand_in).tally = &*good_metrics_;
  }

  int64_t TileBytes() const override { return int64_t{2} * own_.tally.tile_bytes(); }

  void Finish(PassContext& context) override {
    v1::Summary& summary = context.summary;
    std::optional<v1::AutoFigures> good;
    if (good_) {
      const Partial metrics = good_metrics_->Total();
      good = good_->setting.Judge(good_->tally.Total(), nullptr);
      absl::Status status = CheckBaseline(context.pair.plan.in_force, metrics);
      if (good) status.Update(CheckBaselineIsNear(*good));
      if (!OkOrSetError(summary, status, v1::ERROR_REASON_BASELINE, kRoleNames[kBaseline])) return;
      if (good)
        summary.mutable_baseline()->set_baseline_relative_l2(
            static_cast<double>(RelativeL2(metrics)));
    }
    if (auto figures = own_.setting.Judge(own_.tally.Total(), good ? &*good : nullptr)) {
      *summary.mutable_auto_() = *std::move(figures);
    }
  }

 private:
  struct Measured {
    Measured(const Plan& plan, const PassContext& context)
        : setting(plan.types, context.summary, context.expected),
          tally(plan, AnyParams::Of(setting.params())) {}

    AutoSetting setting;
    TreeTally<AutoSums> tally;
  };

  Measured own_;
  std::optional<Measured> good_;
  // These only show whether the baseline is fit to be one, and chart it.
  std::optional<MetricsTally> good_metrics_;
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
                 pair.plan.in_force.rule() == v1::RULE_BASELINE) {}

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
    const Partial total = tallies_.whole().Total();
    Summarize(pair.plan, total, pair.element_count, summary);
    if (pair.wants_partial) *summary.mutable_partial() = ToWire(total);
    summary.set_mismatches_shortened(
        std::min(ListLimit(pair.plan.in_force), summary.mismatch_count()) > kMaxListedPerPair);
  }

 private:
  FillTallies tallies_;
};

}  // namespace

Passes MakePasses(Round round, const PassContext& context) {
  const OpenPair& pair = context.pair;
  const v1::Options& options = pair.plan.in_force;
  Passes passes;
  if (round == kExpectedRound) {
    if (NeedsRms(options, pair.types.is_scaled()))
      passes.push_back(std::make_unique<RmsPass>(pair));
    return passes;
  }
  if (options.rule() == v1::RULE_BASELINE) passes.push_back(std::make_unique<BaselinePass>(pair));
  if (options.rule() == v1::RULE_AUTO && (pair.types.Has(kBaseline) || options.has_precision())) {
    passes.push_back(std::make_unique<AutoPass>(context));
  }
  if (pair.plan.plan.logits.top_k > 0) passes.push_back(std::make_unique<LogitsPass>(pair));
  passes.push_back(std::make_unique<MetricsPass>(pair, context.max_listed));
  return passes;
}

}  // namespace tensorcmp
