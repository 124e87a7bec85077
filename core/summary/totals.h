// Computes a request's total and verdict from its summaries alone.
#pragma once

#include <span>

#include "core/summary/figures.h"
#include "core/summary/first_bad_layer.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

class Totals {
 public:
  void Add(const v1::Summary& summary);
  v1::Outcome Conclude(std::span<const Gate> gates) const;

 private:
  struct Mean {
    long double sum = 0;
    long double weight = 0;
    bool is_complete = true;  // Skipping a tensor without a value could hide the largest error.

    void Add(bool has_value, double value, int64_t count = 1);
    bool exists() const { return weight > 0 && is_complete; }
    double value() const { return static_cast<double>(sum / weight); }
  };

  v1::Verdict verdict_ = v1::VERDICT_PASS;
  FirstBadLayer first_bad_layer_;
  Mean mae_, cosine_, mismatch_error_;
};

}  // namespace tensorcmp
