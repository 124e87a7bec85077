// A request's total and verdict, from its summaries alone.
#pragma once

#include <span>

#include "core/figures.h"
#include "core/first_bad_layer.h"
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

    void Add(double value, int64_t count = 1);
    double value() const { return static_cast<double>(sum / weight); }
  };

  v1::Verdict verdict_ = v1::VERDICT_PASS;
  FirstBadLayer first_bad_layer_;
  Mean mae_, cosine_, mismatch_error_;
  bool mae_overflowed_ = false;  // Leaving that tensor out would hide the largest error.
};

}  // namespace tensorcmp
