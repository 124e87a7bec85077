// Finds where in a model's layers a failure starts, from their summaries in order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

class FirstBadLayer {
 public:
  void Add(const v1::Summary& summary);
  void Describe(v1::Total& total) const;

 private:
  struct Entry {
    int64_t pair_id;
    std::string name;
    bool has_failed;
    bool is_over_baseline;
    std::optional<double> error;
  };

  struct Search {
    void Add(const Entry& entry);

    v1::Total found;
    std::array<double, 2> level{};  // Holds the largest error so far, by is_over_baseline.
    double largest_ratio = 0;
  };

  Search in_order_;
  int64_t count_ = 0;
  // Entries are kept only while their names arrive sorted and fit in kMaxSortedBytes.
  std::vector<Entry> sorted_;
  size_t sorted_bytes_ = 0;
};

}  // namespace tensorcmp
