// What a benchmark's reports must say.
#pragma once

#include "bench/data.h"
#include "core/summary/report_builder.h"

namespace tensorcmp::bench {

// The figures come from bench/reference.h, which runs where the workload lies. Only those of
// logits, which are raced on a GPU, are the CPU backend's.
class Answer {
 public:
  static absl::StatusOr<Answer> Of(const Workload& workload);

  absl::Status Check(const absl::StatusOr<Report>& report) const;
  // Of the block's 32-bit words, wrapping round.
  absl::Status CheckPlainSum(uint32_t sum) const;

 private:
  std::vector<v1::Summary> summaries_;
  uint32_t plain_sum_ = 0;
};

}  // namespace tensorcmp::bench
