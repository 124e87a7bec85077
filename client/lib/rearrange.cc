#include "client/lib/rearrange.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "client/lib/adapters.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

bool IsPermutation(const Dims& order) {
  Dims axes(order.size());
  std::iota(axes.begin(), axes.end(), 0);
  return std::ranges::is_permutation(order, axes);
}

// Applies `change` to the scale and to a zero point of its shape. `hints_of` gives the new hints.
template <class Change, class HintsOf>
absl::StatusOr<Tensor> ChangeScales(Tensor tensor, const Change& change, const HintsOf& hints_of) {
  if (tensor.quantization == nullptr || CountOf(tensor.shape) == 0) return tensor;
  Quantization q = *tensor.quantization;
  TENSORCMP_RETURN_IF_ERROR(q.scale.fault);
  TENSORCMP_ASSIGN_OR_RETURN(const Blocks blocks,
                             Blocks::Resolve(tensor.shape, q.scale.shape, q.blocks));
  if (q.zero_point) {
    TENSORCMP_RETURN_IF_ERROR(ZeroPointBlocks(blocks, q.scale.shape, q.zero_point->shape).status());
  }
  q.blocks = {};
  if (CountOf(q.scale.shape) > 1) {
    if (q.zero_point && q.zero_point->shape == q.scale.shape) {
      TENSORCMP_ASSIGN_OR_RETURN(q.zero_point, change(blocks, *q.zero_point));
    }
    TENSORCMP_ASSIGN_OR_RETURN(q.scale, change(blocks, q.scale));
    q.blocks = hints_of(blocks);
  }
  tensor.quantization = std::make_shared<Quantization>(std::move(q));
  return tensor;
}

absl::StatusOr<Tensor> Flatten(const Blocks& blocks, Tensor grid) {
  const int64_t count = -(-CountOf(blocks.shape) >> blocks.Shift());
  if (!blocks.is_flat()) {
    grid.source = MakeLazySource(count, [blocks, grid]() -> absl::StatusOr<SharedSource> {
      TENSORCMP_ASSIGN_OR_RETURN(Bytes all,
                                 MapAllElements(*grid.source, grid.type, CountOf(grid.shape)));
      return MakeSpreadSource(blocks, Unpacked(grid.type), std::move(all));
    });
    grid.type = Unpacked(grid.type);
  }
  grid.shape = {count};
  return grid;
}

}  // namespace

absl::StatusOr<Tensor> FlattenScales(const Tensor& tensor) {
  return ChangeScales(tensor, Flatten, [](const Blocks& blocks) {
    return BlockHints{.block = {int64_t{1} << blocks.Shift()}};
  });
}

absl::StatusOr<Tensor> Reshape(const Tensor& tensor, const Dims& shape) {
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  if (count != CountOf(tensor.shape)) {
    return Invalid(DimsText(tensor.shape), " cannot be reshaped to ", DimsText(shape));
  }
  TENSORCMP_ASSIGN_OR_RETURN(Tensor result, FlattenScales(tensor));
  result.shape = shape;
  if (tensor.holder_of == nullptr) return result;
  // It asks about the box around every element from the first to the last.
  result.holder_of = std::make_shared<HolderOf>([holder_of = tensor.holder_of, old = tensor.shape,
                                                 shape](const Dims& first, const Dims& last) {
    Dims low = CoordinatesOf(FlatIndexOf(first, shape), old),
         high = CoordinatesOf(FlatIndexOf(last, shape), old);
    for (size_t axis = std::ranges::mismatch(low, high).in1 - low.begin() + 1; axis < old.size();
         ++axis) {
      low[axis] = 0, high[axis] = old[axis] - 1;
    }
    return (*holder_of)(low, high);
  });
  return result;
}

absl::StatusOr<Tensor> Permute(const Tensor& tensor, const Dims& order) {
  if (order.size() != tensor.shape.size() || !IsPermutation(order)) {
    return Invalid(DimsText(order), " is no order of the axes of ", DimsText(tensor.shape));
  }
  const auto permute_grid = [&](const Blocks& blocks, Tensor grid) -> absl::StatusOr<Tensor> {
    if (blocks.shape != tensor.shape) {
      return Invalid("its blocks ignore the axes, so it cannot be permuted");
    }
    grid.shape = blocks.Grid();
    return Permute(grid, order);
  };
  TENSORCMP_ASSIGN_OR_RETURN(Tensor result,
                             ChangeScales(tensor, permute_grid, [&](const Blocks& blocks) {
                               return BlockHints{.block = Reordered(blocks.sizes, order)};
                             }));
  result.shape = Reordered(tensor.shape, order);
  if (tensor.holder_of != nullptr) {
    Dims inverse(order.size());
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
    result.holder_of = std::make_shared<HolderOf>(
        [holder_of = tensor.holder_of, inverse](const Dims& first, const Dims& last) {
          return (*holder_of)(Reordered(first, inverse), Reordered(last, inverse));
        });
  }
  const int64_t count = CountOf(tensor.shape);
  if (count == 0 || tensor.source == nullptr) return result;
  result.type = Unpacked(tensor.type);
  const auto size = static_cast<int>(SizeBytes(result.type));
  const Dims strides = Reordered(DenseStrides(tensor.shape, size), order);
  result.source =
      MakeViewSource(tensor.source, tensor.type, count, Layout::Of(size, result.shape, strides));
  return result;
}

absl::StatusOr<Tensor> Reinterpret(const Tensor& tensor, DType type) {
  if ((tensor.type != DType::kU8 && tensor.type != DType::kI8) || SizeBytes(type) != 1) {
    return Invalid(Info(tensor.type).name, " cannot be read as ", Info(type).name,
                   "; only u8 and i8 can, as a type of at most 8 bits");
  }
  Tensor result = tensor;
  result.type = type;
  result.source = MakeSliceSource(tensor.source, 0, type);
  if (IsPacked(type)) {
    if (result.shape.empty()) result.shape = {1};
    result.shape.back() *= 2;
    result.holder_of = nullptr;
  }
  return result;
}

absl::Status CheckPermutation(const Dims& order) {
  return IsPermutation(order) ? absl::OkStatus() : Invalid(DimsText(order), " is no order of axes");
}

absl::StatusOr<Dims> ParsePermutation(std::string_view text) {
  Dims order;
  if (const size_t colon = text.find(':'); colon == std::string_view::npos) {
    order = ParseShape(text).value_or(Dims{});
  } else if (text.size() == 2 * colon + 1) {
    const std::string letters = absl::AsciiStrToUpper(text);
    for (const char letter : letters.substr(colon + 1)) {
      order.push_back(static_cast<int64_t>(letters.find(letter)));
    }
  }
  if (!order.empty() && IsPermutation(order)) return order;
  return Invalid(Quoted(text), " is not an order of axes such as 0,3,1,2 or NHWC:NCHW");
}

}  // namespace tensorcmp
