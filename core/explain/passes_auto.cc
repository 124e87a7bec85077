// Finds out whether the rule auto would pass a pair that has failed a tolerance.
#include "core/explain/explain.h"
#include "core/pass/pass.h"

namespace tensorcmp {
namespace {

// Returns false if the pair could not be read or judged.
absl::StatusOr<bool> RunPasses(PairReader& reader, std::span<const std::unique_ptr<Pass>> passes,
                               PassContext& context) {
  const absl::Status status =
      reader.ForEachSpan(passes[0]->TileBytes(), [&](Span span, Batch& batch) {
        for (const auto& pass : passes) pass->Queue(span, batch);
      });
  if (reader.is_lost()) return false;
  TENSORCMP_RETURN_IF_ERROR(status);
  for (const auto& pass : passes) pass->Finish(context);
  return !context.summary.has_error();
}

// An error of over half an element's size plus the tensor's is past any limit, unless it is a
// fill's or a rounding to 8 bits or to an integer. That spares most real bugs the further pass.
bool HasGrossError(const v1::Summary& failed, const OperandTypes& types) {
  const auto is_fine = [&](Role side) {
    return IsFloat(types.of[side]) && Info(types.of[side]).bits > 8;
  };
  const v1::Element& worst = failed.max_abs();
  constexpr double kLargestTiny = 0x1p-14;
  return std::ranges::all_of(kSides, is_fine) && worst.expected() > kHighestFill &&
         worst.value() >
             0.51 * (std::abs(worst.expected()) + failed.metrics().expected_rms() + kLargestTiny);
}

}  // namespace

absl::StatusOr<bool> PassesAuto(Backend& backend, const std::shared_ptr<const v1::Pair>& header,
                                const LocalSources& local, OperandOpener& opener,
                                const PairReader::Pause& pause, const v1::Summary& failed) {
  const v1::Diagnosis& diagnosis = failed.diagnosis();
  // Only a tolerance's diagnosis has one that would pass, and only if no mismatch is non-finite.
  if (!diagnosis.has_passing_atol() && !diagnosis.has_passing_steps()) return false;
  CheckedOptions checked;
  v1::Options& options = checked.options;
  options.set_rule(v1::RULE_AUTO);
  options.set_equal_nan(failed.options().equal_nan());
  if (failed.options().has_ignore_below())
    options.set_ignore_below(failed.options().ignore_below());
  v1::Summary summary;
  OpenPair pair(header, local, opener, checked, summary, Precedence::kGiven);
  if (summary.verdict() != v1::VERDICT_UNSPECIFIED || !summary.options().has_precision())
    return false;
  if (HasGrossError(failed, pair.types)) return false;
  PassContext context{pair, summary};
  PairReader reader(backend, pair, pause);

  // Most pairs have neither fills nor scales, and then the rule's own pass is all that is missing.
  if (!pair.types.is_scaled()) {
    const double parts = pair.types.is_complex() ? 2 : 1;
    context.expected = {failed.metrics().expected_rms() * std::sqrt(parts), /*has_fills=*/true};
    const Passes passes = MakePasses(kPairRound, context);
    TENSORCMP_ASSIGN_OR_RETURN(const bool ran, RunPasses(reader, {&passes[0], 1}, context));
    if (!ran || !summary.auto_().has_fills()) return ran && summary.auto_().share_of_limit() <= 1;
  }
  for (const Round round : {kExpectedRound, kPairRound}) {
    TENSORCMP_ASSIGN_OR_RETURN(const bool ran,
                               RunPasses(reader, MakePasses(round, context), context));
    if (!ran) return false;
  }
  return summary.verdict() == v1::VERDICT_PASS;
}

}  // namespace tensorcmp
