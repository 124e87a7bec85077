// Attention masks fill scores with -1e4 and below. Beside such values no error looks large, so
// whatever takes a tolerance from the data must leave them out.
#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/reduce/metrics_tally.h"

namespace tensorcmp {

// The root mean square leaves out any fills.
struct ExpectedSize {
  double rms = 0;
  bool has_fills = false;
};

ExpectedSize SizeOf(const ExpectedSums& sums, const OperandTypes& types);

// These are a pair's results with and without the elements that may be fills.
struct FillTotals {
  Partial whole, unfilled;

  // Returns how many are fills: all of them if they dwarf the other values, and otherwise none.
  int64_t FillCount(int64_t element_count) const;
};

// This keeps a pair's metrics and, if asked, a second tally that masks the possible fills. Most
// pairs have none, so the second stands for both until it masks something.
class FillTallies {
 public:
  FillTallies(const Plan& plan, int64_t list_limit, bool seeks_fills);

  // QueueAgain may replace this tally.
  MetricsTally& whole() const { return whole_ != nullptr ? *whole_ : *unfilled_; }
  // Adds the span once for each tally. Returns whether QueueAgain must follow the batch's run.
  bool Queue(Span span, std::vector<Span>& spans);
  // Adds the spans that must be run once more, while their bytes are still there.
  void QueueAgain(std::vector<Span>& spans);
  FillTotals Totals() const;

 private:
  // At least one exists.
  std::unique_ptr<MetricsTally> whole_, unfilled_;
  // While the second stands for both, these hold the whole tally from before the batch and the
  // spans that it has skipped.
  std::unique_ptr<MetricsTally> before_;
  std::vector<Span> spared_;
};

}  // namespace tensorcmp
