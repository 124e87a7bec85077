// A layout says where a strided tensor's elements lie. It is plain data, copied to the GPU.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <type_traits>

#include "kernels/element/portable.h"

namespace tensorcmp {

inline constexpr int kMaxRank = 64;

struct Layout {
  struct Axis {
    int64_t size;
    int64_t stride;  // It is in bytes, and may be 0 or negative.
  };

  int element_bytes = 1;
  int rank = 0;
  std::array<Axis, kMaxRank> axes{};

  // Drops axes of size 1, and joins neighbours that step as one. The shape has at least one element
  // and at most kMaxRank axes.
  static Layout Of(int element_bytes, std::span<const int64_t> shape,
                   std::span<const int64_t> strides) {
    Layout layout{element_bytes};
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == 1) continue;
      if (layout.rank > 0 && layout.axes[layout.rank - 1].stride == shape[i] * strides[i]) {
        layout.axes[layout.rank - 1] = {layout.axes[layout.rank - 1].size * shape[i], strides[i]};
      } else {
        layout.axes[layout.rank++] = {shape[i], strides[i]};
      }
    }
    return layout;
  }

  bool is_dense() const { return rank == 0 || (rank == 1 && axes[0].stride == element_bytes); }

  // A view can be seen as a stack of matrices, whose rows are the axis with the shortest stride and
  // whose columns are all the later axes. Going down a few columns at once then uses whole cache
  // lines on both sides of a copy, even in a transpose. A scalar has one column, and no such axis.
  int RowAxis() const {
    int shortest = rank - 1;
    for (int axis = rank - 2; axis >= 0; --axis) {
      const int64_t stride = std::abs(axes[axis].stride);
      if (stride != 0 && stride < std::abs(axes[shortest].stride)) shortest = axis;
    }
    return shortest;
  }
  int64_t ColumnCount() const { return CountFrom(RowAxis() + 1); }

  // Returns how many elements this axis and the later ones have.
  int64_t CountFrom(int axis) const {
    int64_t count = 1;
    for (; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  // Returns the byte offset from element 0 to the element with this row-major index.
  TENSORCMP_HD int64_t OffsetOf(int64_t index) const {
    int64_t offset = 0;
    for (int axis = rank - 1; axis > 0; --axis) {
      offset += index % axes[axis].size * axes[axis].stride;
      index /= axes[axis].size;
    }
    return offset + index * axes[0].stride;
  }
};

struct StridedArray {
  const std::byte* origin;  // Points at element 0.
  Layout layout;
};

// Calls visit(size), with an element's size as a compile-time constant.
template <int kSize = 1, class Visit>
void VisitSize(int64_t element_bytes, const Visit& visit) {
  if constexpr (kSize < 16) {
    if (element_bytes != kSize) return VisitSize<2 * kSize>(element_bytes, visit);
  }
  visit(std::integral_constant<int, kSize>());
}

}  // namespace tensorcmp
