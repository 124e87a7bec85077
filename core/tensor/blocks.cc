#include "core/tensor/blocks.h"

#include <algorithm>
#include <bit>

#include "kernels/element/operands.h"

namespace tensorcmp {
namespace {

int64_t BlockCount(int64_t size, int64_t block) { return size == 0 ? 0 : (size - 1) / block + 1; }

Blocks OneBlock(const Dims& shape) {
  return {{CountOf(shape)}, {std::max<int64_t>(CountOf(shape), 1)}};
}

absl::StatusOr<size_t> AxisIndex(int axis, size_t rank) {
  const int64_t index = axis < 0 ? axis + static_cast<int64_t>(rank) : axis;
  if (index >= 0 && std::cmp_less(index, rank)) return index;
  return Invalid("the axis is ", axis, ", but the tensor has ", rank, " axes");
}

// Returns the scale's shape at the tensor's rank, or at its own rank if that is higher.
absl::StatusOr<Dims> GridOf(const Dims& shape, Dims scale_shape, const BlockHints& hints) {
  if (scale_shape.size() != 1 || shape.size() <= 1) {
    if (scale_shape.size() < shape.size()) scale_shape.resize(shape.size(), 1);
    return scale_shape;
  }
  const int64_t length = scale_shape[0];
  auto axis = static_cast<size_t>(std::ranges::find(shape, length) - shape.begin());
  if (hints.axis) {
    TENSORCMP_ASSIGN_OR_RETURN(axis, AxisIndex(*hints.axis, shape.size()));
  } else if (const int64_t fitting = std::ranges::count(shape, length); fitting != 1) {
    return Invalid(fitting == 0 ? "no axis has" : "several axes have", " that length; give the ",
                   fitting == 0 ? "block" : "axis");
  }
  Dims grid(shape.size(), 1);
  grid[axis] = length;
  return grid;
}

absl::StatusOr<Blocks> MatchBlocks(const Dims& shape, const Dims& scale_shape,
                                   const BlockHints& hints) {
  if (std::ranges::any_of(hints.block, [](int64_t size) { return size < 1; })) {
    return Invalid("a block's size must be at least 1");
  }
  if (CountOf(shape) == 0 || (CountOf(scale_shape) == 1 && hints.block.empty()))
    return OneBlock(shape);
  if (scale_shape.size() == 1 && hints.block.size() == 1 && !hints.axis) {
    return Blocks{{CountOf(shape)}, hints.block};
  }
  TENSORCMP_ASSIGN_OR_RETURN(const Dims grid, GridOf(shape, scale_shape, hints));
  if (grid.size() > shape.size()) return Invalid("it has more axes than the tensor");
  Blocks blocks{shape, Dims(shape.size())};
  if (hints.block.size() == shape.size()) {
    blocks.sizes = hints.block;
  } else if (hints.block.size() == 1) {
    TENSORCMP_ASSIGN_OR_RETURN(const size_t axis, AxisIndex(hints.axis.value_or(-1), shape.size()));
    blocks.sizes[axis] = hints.block[0];
  } else if (!hints.block.empty()) {
    return Invalid("the block must have one size, or one for each of the tensor's axes");
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t& size = blocks.sizes[axis];
    // A vector along an axis has a scale for each index, so another length is no sign of blocks.
    if (size == 0 && scale_shape.size() == 1 && hints.axis && grid[axis] > 1) size = 1;
    if (size == 0 && (grid[axis] == 0 || shape[axis] % grid[axis] != 0)) {
      return Invalid("axis ", axis, " does not divide evenly; give the block");
    }
    if (size == 0) size = shape[axis] / grid[axis];
  }
  if (blocks.Grid() == grid) return blocks;
  return Invalid("blocks of ", DimsText(blocks.sizes), " need ", DimsText(blocks.Grid()));
}

}  // namespace

absl::StatusOr<Blocks> Blocks::Resolve(const Dims& shape, const Dims& scale_shape,
                                       const BlockHints& hints) {
  absl::StatusOr<Blocks> blocks = MatchBlocks(shape, scale_shape, hints);
  if (blocks.ok() && CountOf(shape) > 0 && CountOf(blocks->Grid()) != CountOf(scale_shape)) {
    blocks = Invalid("blocks of ", DimsText(blocks->sizes), " need ", DimsText(blocks->Grid()));
  }
  if (blocks.ok()) return blocks;
  return Within(
      absl::StrCat("scales of the shape ", DimsText(scale_shape), " do not fit ", DimsText(shape)),
      blocks.status());
}

Dims Blocks::Grid() const {
  Dims grid(shape.size());
  std::ranges::transform(shape, sizes, grid.begin(), BlockCount);
  return grid;
}

Blocks Blocks::Merged() const {
  Blocks merged{{1}, {1}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = shape[axis];
    const int64_t block = std::clamp<int64_t>(sizes[axis], 1, std::max<int64_t>(size, 1));
    if (block == size) {
      merged.shape.back() *= size, merged.sizes.back() *= size;
    } else if (merged.shape.back() == 1 || (merged.sizes.back() == 1 && size % block == 0)) {
      merged.shape.back() *= size, merged.sizes.back() = block;
    } else {
      merged.shape.push_back(size), merged.sizes.push_back(block);
    }
  }
  return merged;
}

int Blocks::Shift() const {
  const Blocks merged = Merged();
  const int64_t size = merged.shape.back(), block = merged.sizes.back();
  // The tensor's end may cut a group short, and a row's end may not.
  const int64_t edges = merged.shape.size() > 1 ? size | block : block < size ? block : 0;
  return std::countr_zero(static_cast<uint64_t>(edges | 1 << kMaxShift));
}

bool Blocks::is_flat() const {
  const Blocks merged = Merged();
  const int64_t group = int64_t{1} << Shift();
  return merged.shape.size() == 1 &&
         (merged.sizes[0] == group || merged.shape[0] <= std::min(group, merged.sizes[0]));
}

absl::StatusOr<Blocks> ZeroPointBlocks(const Blocks& of_scale, const Dims& scale_shape,
                                       const Dims& zero_point_shape) {
  if (zero_point_shape == scale_shape) return of_scale;
  if (CountOf(zero_point_shape) == 1) return OneBlock(of_scale.shape);
  return Invalid("the zero point has the shape ", DimsText(zero_point_shape),
                 "; it must have one element or the scale's shape, ", DimsText(scale_shape));
}

}  // namespace tensorcmp
