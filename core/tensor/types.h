// Converts element types and shapes to and from messages and text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "kernels/element/dtype.h"
#include "kernels/element/layout.h"
#include "tensorcmp/v1/tensor.pb.h"

namespace tensorcmp {

using Dims = std::vector<int64_t>;

inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// The wire numbers follow the type table.
constexpr v1::DataType ToWire(DType type) {
  return static_cast<v1::DataType>(static_cast<int>(type) + 1);
}
// `type` must not be unspecified.
constexpr DType FromWire(v1::DataType type) { return static_cast<DType>(type - 1); }

absl::StatusOr<DType> ParseType(std::string_view name);
std::string TypeNames();
// Returns "" for an unspecified type.
std::string TypeName(v1::DataType type);

// Accepts "2,3", "2x3", and Python's "(2, 3)" or "[2, 3]". A scalar's shape is "()".
absl::StatusOr<Dims> ParseShape(std::string_view text);

// Refuses a negative size, too many axes, and a tensor whose bytes could not be counted.
absl::StatusOr<int64_t> ElementCount(std::span<const int64_t> dims);

// Works like ElementCount, but returns 0 for a shape that it refuses.
inline int64_t CountOf(std::span<const int64_t> dims) { return ElementCount(dims).value_or(0); }

// Fails unless a tensor of this type and shape takes exactly `size_bytes`.
absl::Status CheckSize(DType type, std::span<const int64_t> dims, int64_t size_bytes);

// Returns the byte strides of a row-major tensor, which must have elements.
Dims DenseStrides(std::span<const int64_t> dims, int64_t element_bytes);

// Returns dims[order[0]], dims[order[1]] and so on.
Dims Reordered(const Dims& dims, const Dims& order);

Dims CoordinatesOf(int64_t flat_index, const Dims& shape);
int64_t FlatIndexOf(const Dims& coordinates, const Dims& shape);

// Formats a shape or coordinates as "[2, 3]".
std::string DimsText(std::span<const int64_t> dims);

// Returns a float type's largest finite value.
double HighestValue(const TypeInfo& info);

}  // namespace tensorcmp
