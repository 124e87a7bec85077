// What a benchmark's reports must say.
#pragma once

#include "bench/data.h"
#include "core/report_builder.h"

namespace tensorcmp::bench {

// Worked out one element at a time, with none of the backends' loops or thresholds. Only the
// figures of logits, which are raced on a GPU, are the CPU backend's.
class Answer {
 public:
  // The workload is in host memory.
  explicit Answer(const Workload& workload);

  absl::Status Check(const absl::StatusOr<Report>& report) const;
  // Of the block's 32-bit words, wrapping round.
  absl::Status CheckPlainSum(uint32_t sum) const;

 private:
  std::vector<v1::Summary> summaries_;
  uint32_t plain_sum_;
};

}  // namespace tensorcmp::bench
