// Cuts a huge pair into parts, which several calls can stream at once, and joins their answers into
// the summary that one call would have given.
#pragma once

#include <deque>

#include "client/lib/job.h"

namespace tensorcmp {

// A smaller pair is not cut.
inline constexpr int64_t kLeastSplitBytes = 128 << 20;

class SplitPair {
 public:
  // Returns nothing unless one reduction gives the pair's figures, and its sources can be read in
  // any order. Otherwise it adds the parts to `parts`, which gives them their numbers.
  static std::optional<SplitPair> Of(const Job& job, const CheckedOptions& options,
                                     std::deque<TensorPair>& parts);

  const Job& job() const { return job_; }
  // Returns nothing if a part could not be compared.
  std::optional<v1::Summary> Join(const Results& answers) const;

 private:
  Job job_;
  v1::Summary head_;
  PairPlan plan_;
  size_t first_part_ = 0;
  int64_t part_elements_ = 0;
};

}  // namespace tensorcmp
