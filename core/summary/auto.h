// Turns the rule auto's sums into its figures and their limits. docs/rules.md defines them.
#pragma once

#include "core/options/precision.h"
#include "core/pass/fills.h"
#include "core/tensor/types.h"
#include "kernels/reduce/auto_sums.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// This says how actual, or a baseline in its place, is measured.
class AutoSetting {
 public:
  // The summary has its shape and options. Only a pair of integers has no precision.
  AutoSetting(const OperandTypes& types, const v1::Summary& summary, ExpectedSize size);

  const AutoParams& params() const { return params_; }

  // Returns the figures with their limits, or nothing if no pair was counted. `good` has the
  // baseline's figures, or is null.
  std::optional<v1::AutoFigures> Judge(AutoSums sums, const v1::AutoFigures* good) const;

 private:
  v1::AutoFigures Check(const AutoSums& sums, const std::optional<Precision>& precision,
                        const v1::AutoFigures* good) const;

  Dims shape_;
  std::optional<Precision> precision_;
  int coarse_sides_ = 0;
  bool can_truncate_ = false;
  AutoParams params_;
};

// Returns that figure's check, which is empty if the figure does not apply.
const v1::AutoCheck& CheckOf(const v1::AutoFigures& figures, v1::AutoFigure figure);

// Returns the check that is nearest its limit or furthest past it. There must be one.
const v1::AutoCheck& WorstCheck(const v1::AutoFigures& figures);

}  // namespace tensorcmp
