// A box selects an inclusive range of indices along each of a tensor's axes.
#pragma once

#include "core/tensor/types.h"

namespace tensorcmp {

struct Box {
  Dims first, last;

  static Box Whole(const Dims& shape);

  int64_t Length(size_t axis) const { return last[axis] - first[axis] + 1; }
  int64_t Volume() const;
  bool Contains(const Dims& coordinates) const;
  bool operator==(const Box&) const = default;
};

// Returns the box's flat indices, or 1,024 of them spread evenly over it, in a random order.
std::vector<int64_t> SampleOfBox(const Box& box, const Dims& shape, uint64_t seed);

// Formats the box as a NumPy slice, such as "[3, 0:16, :]".
std::string SliceText(const Box& box, const Dims& shape);

}  // namespace tensorcmp
