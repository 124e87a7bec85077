#include "core/pass/fills.h"

#include "core/summary/metrics.h"

namespace tensorcmp {
namespace {

// Actual's type may round a fill, or saturate. An actual above this has lost it, which is an error.
constexpr double kHighestActualFill = kHighestFill / 2;
// The fills' root mean square is at least so many times that of the rest.
constexpr Wide kLeastFillRatio = 16;

bool CanHoldFills(const OperandTypes& types) {
  return !types.is_complex() && (IsFloat(types.of[kExpected]) || types.Has(kExpectedScale));
}

bool AreFills(Wide low_squares, int64_t low, Wide rest_squares, int64_t rest) {
  return low > 0 && rest > 0 &&
         low_squares / low >= kLeastFillRatio * kLeastFillRatio * rest_squares / rest;
}

Wide SumOf(const Squares& squares) {
  constexpr Wide kUnit = Wide{kRangeStep} * kRangeStep;
  return squares.small / kUnit + squares.usual + squares.large * kUnit;
}

}  // namespace

ExpectedSize SizeOf(const ExpectedSums& sums, const OperandTypes& types) {
  const bool has_fills = CanHoldFills(types) && AreFills(SumOf(sums.low), sums.low.count,
                                                         SumOf(sums.rest), sums.rest.count);
  const Squares data = has_fills ? sums.rest : sums.rest + sums.low;
  return {static_cast<double>(std::sqrt(SumOf(data) / std::max<int64_t>(data.count, 1))),
          has_fills};
}

int64_t FillTotals::FillCount(int64_t element_count) const {
  const int64_t rest = FiniteCount(unfilled, element_count);
  const int64_t low = FiniteCount(whole, element_count) - rest;
  const Wide rest_squares = SumOfSquares(unfilled, kOfExpected);
  const Wide low_squares = SumOfSquares(whole, kOfExpected) - rest_squares;
  return AreFills(low_squares, low, rest_squares, rest) ? low : 0;
}

FillTallies::FillTallies(const Plan& plan, int64_t list_limit, bool seeks_fills)
    : whole_(std::make_unique<MetricsTally>(plan, list_limit)) {
  if (!seeks_fills || !CanHoldFills(plan.types)) return;
  Plan own = plan;
  own.is_masked = true;
  own.ignore_below = {std::fmax(plan.ignore_below[kActual], kHighestActualFill),
                      std::fmax(plan.ignore_below[kExpected], kHighestFill)};
  // Under another mask, its count would not tell whether there are fills.
  if (!plan.is_masked) {
    // One goes on from the other, so a GPU must add up both in the same kernel.
    Plan same_kernel = plan;
    same_kernel.is_masked = true;
    before_ = std::make_unique<MetricsTally>(same_kernel, list_limit);
    whole_.reset();
  }
  unfilled_ = std::make_unique<MetricsTally>(own, before_ != nullptr ? list_limit : 0);
}

bool FillTallies::Queue(Span span, std::vector<Span>& spans) {
  for (MetricsTally* tally : {whole_.get(), unfilled_.get()}) {
    span.tally = tally;
    if (tally != nullptr) spans.push_back(span);
  }
  if (whole_ != nullptr) return false;
  if (spared_.empty()) *before_ = MetricsTally(before_->plan(), *unfilled_);
  spared_.push_back(span);
  return true;
}

void FillTallies::QueueAgain(std::vector<Span>& spans) {
  const std::vector<Span> spared = std::exchange(spared_, {});
  if (spared.empty() || unfilled_->Total().counts[kMasked] == 0) return;
  whole_ = std::move(before_);
  unfilled_->Reserve(unfilled_->wanted());  // From now on the other one lists the mismatches.
  for (const Span& span : spared) spans.emplace_back(span).tally = whole_.get();
}

FillTotals FillTallies::Totals() const {
  return {(whole_ != nullptr ? whole_ : unfilled_)->Total(),
          (unfilled_ != nullptr ? unfilled_ : whole_)->Total()};
}

}  // namespace tensorcmp
