#include "core/tensor/types.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "kernels/element/code.h"

namespace tensorcmp {

static_assert(ToWire(kTypes.back().type) == v1::DataType_MAX);

absl::StatusOr<DType> ParseType(std::string_view name) {
  for (const TypeInfo& info : kTypes) {
    if (name == info.name) return info.type;
  }
  return Invalid("unknown type ", Quoted(name), "; the types are ", TypeNames());
}

std::string TypeNames() {
  return absl::StrJoin(kTypes, ", ", [](std::string* out, const TypeInfo& t) { *out += t.name; });
}

std::string TypeName(v1::DataType type) {
  if (type == v1::DATA_TYPE_UNSPECIFIED) return "";
  return v1::DataType_IsValid(type) ? Info(FromWire(type)).name : "unknown";
}

absl::StatusOr<Dims> ParseShape(std::string_view text) {
  std::string_view rest = absl::StripAsciiWhitespace(text);
  if ((rest.starts_with('(') && rest.ends_with(')')) ||
      (rest.starts_with('[') && rest.ends_with(']'))) {
    rest = absl::StripAsciiWhitespace(rest.substr(1, rest.size() - 2));
  }
  Dims dims;
  if (rest.empty()) return dims;
  if (rest.ends_with(',')) rest.remove_suffix(1);
  for (const std::string_view item : absl::StrSplit(rest, absl::ByAnyChar(",x"))) {
    if (!absl::SimpleAtoi(item, &dims.emplace_back()) || dims.back() < 0) {
      return Invalid(Quoted(text), " is not a shape such as 2,3");
    }
  }
  return dims;
}

absl::StatusOr<int64_t> ElementCount(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) {
    return Invalid("the shape has ", dims.size(), " axes; the limit is ", kMaxRank);
  }
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) {
    return Invalid("the shape ", DimsText(dims), " has a negative size");
  }
  if (std::ranges::count(dims, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim > kMaxElements / count) {
      return Invalid("the shape ", DimsText(dims), " has more than 2^56 elements");
    }
    count *= dim;
  }
  return count;
}

absl::Status CheckSize(DType type, std::span<const int64_t> dims, int64_t size_bytes) {
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(dims));
  if (SizeBytes(type, count) == size_bytes) return absl::OkStatus();
  return Invalid(Info(type).name, " ", DimsText(dims), " needs ", SizeBytes(type, count),
                 " bytes of data, but there are ", size_bytes);
}

Dims DenseStrides(std::span<const int64_t> dims, int64_t element_bytes) {
  Dims strides(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; element_bytes *= dims[axis]) {
    strides[axis] = element_bytes;
  }
  return strides;
}

Dims Reordered(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

Dims CoordinatesOf(int64_t flat_index, const Dims& shape) {
  Dims coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat_index /= shape[axis]) {
    coordinates[axis] = flat_index % shape[axis];
  }
  return coordinates;
}

int64_t FlatIndexOf(const Dims& coordinates, const Dims& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + coordinates[axis];
  return index;
}

std::string DimsText(std::span<const int64_t> dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ", "), "]");
}

// A float's codes rise with their values, up to those that are not finite.
double HighestValue(const TypeInfo& info) {
  uint64_t code = (uint64_t{1} << (info.code_bits - (info.fraction_bits > 0 ? 1 : 0))) - 1;
  if (info.has_infinity()) code -= uint64_t{1} << info.fraction_bits;
  return ValueOf(info.type, code - (info.specials == Specials::kAllOnesIsNan ? 1 : 0));
}

}  // namespace tensorcmp
