// Attention masks fill scores with -1e4 and below. Beside such values no error looks large, so
// whatever takes a tolerance from the data must leave them out.
#pragma once

#include <memory>

#include "kernels/backend.h"

namespace tensorcmp {

// A pair's results with and without the elements that may be fills.
struct FillTotals {
  Partial whole, unfilled;

  // How many of them are fills: all of them, if they dwarf the other values, and otherwise none.
  int64_t FillCount(int64_t element_count) const;
};

// A pair's tally, and if asked for a second one that masks the elements that may be fills.
class FillTallies {
 public:
  FillTallies(const Plan& plan, int64_t list_limit, bool seeks_fills);

  Tally& whole() { return whole_; }
  void ForgoExtrema();
  // Adds the span once for each tally.
  void Queue(Span span, std::vector<Span>& spans);
  FillTotals Totals() const;

 private:
  Tally whole_;
  std::unique_ptr<Tally> unfilled_;  // Null also where expected's type cannot hold a fill.
};

}  // namespace tensorcmp
