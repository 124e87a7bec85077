#include "core/fills.h"

#include "core/metrics.h"

namespace tensorcmp {
namespace {

constexpr double kHighestFill = -0x1p13;
// Actual's type may round a fill, or saturate. An actual above this has lost it, which is an error.
constexpr double kHighestActualFill = kHighestFill / 2;
// Of the fills' root mean square to that of the rest.
constexpr Wide kLeastFillRatio = 16;

bool CanHoldFills(const OperandTypes& types) {
  return !types.is_complex() && (IsFloat(types.of[kExpected]) || types.Has(kExpectedScale));
}

}  // namespace

int64_t FillTotals::FillCount(int64_t element_count) const {
  const int64_t rest = FiniteCount(unfilled, element_count);
  const int64_t low = FiniteCount(whole, element_count) - rest;
  if (low == 0 || rest == 0) return 0;
  const Wide rest_squares = SumOfSquares(unfilled, kOfExpected);
  const Wide low_squares = SumOfSquares(whole, kOfExpected) - rest_squares;
  return low_squares / low >= kLeastFillRatio * kLeastFillRatio * rest_squares / rest ? low : 0;
}

FillTallies::FillTallies(const Plan& plan, int64_t list_limit, bool seeks_fills)
    : whole_(plan, list_limit) {
  if (!seeks_fills || !CanHoldFills(plan.types)) return;
  Plan own = plan;
  own.logits = {};
  own.is_masked = true;
  own.ignore_below = {std::fmax(plan.ignore_below[kActual], kHighestActualFill),
                      std::fmax(plan.ignore_below[kExpected], kHighestFill)};
  unfilled_ = std::make_unique<Tally>(own, 0);
}

void FillTallies::ForgoExtrema() {
  whole_.ForgoExtrema();
  if (unfilled_ != nullptr) unfilled_->ForgoExtrema();
}

void FillTallies::Queue(Span span, std::vector<Span>& spans) {
  for (Tally* tally : {&whole_, unfilled_.get()}) {
    span.tally = tally;
    if (tally != nullptr) spans.push_back(span);
  }
}

FillTotals FillTallies::Totals() const {
  const Partial whole = whole_.Total();
  return {whole, unfilled_ != nullptr ? unfilled_->Total() : whole};
}

}  // namespace tensorcmp
