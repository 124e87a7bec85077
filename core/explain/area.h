// Records where in a tensor its marked elements are.
#pragma once

#include "core/explain/box.h"
#include "core/explain/marks.h"
#include "tensorcmp/v1/diagnosis.pb.h"

namespace tensorcmp {

class Area {
 public:
  // `shape` must have at least one element, and must outlive this object.
  explicit Area(const Dims& shape);

  // Returns the area of `marks` alone. It may run during Merge, whose writes it does not read.
  Area Of(const Marks& marks) const;
  void Merge(const Area& other);

  int64_t count() const { return count_; }
  // The accessors below require count() > 0.
  const Box& box() const { return box_; }
  int64_t first_flat() const { return first_flat_; }
  int64_t last_flat() const { return last_flat_; }
  v1::AxisCounts Along(size_t axis) const;
  v1::HeatMap HeatMap() const;

 private:
  static constexpr int64_t kBins = 64, kHeatRows = 32;
  using Bins = std::array<int64_t, kBins>;
  class AxisCounter;

  const Dims& shape_;
  size_t column_axis_ = 0;
  int64_t columns_ = 1, cell_rows_;
  int64_t count_ = 0, first_flat_ = kMaxElements, last_flat_ = -1;
  Box box_;
  std::vector<Bins> axes_;
  std::vector<Bins> heat_;  // Each row of cells, from first_heat_row_ on, bins the column axis.
  int64_t first_heat_row_ = 0;
};

}  // namespace tensorcmp
