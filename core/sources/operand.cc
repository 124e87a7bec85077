#include "core/sources/operand.h"

#include "core/sources/literal.h"

namespace tensorcmp {
namespace {

// Takes the shape from the message, or else makes it a vector of the elements given.
absl::Status SetShape(const v1::Operand& operand, int64_t given, OpenOperand& open) {
  const auto& dims = operand.shape().dims();
  open.shape = operand.has_shape() ? Dims(dims.begin(), dims.end()) : Dims{given};
  TENSORCMP_ASSIGN_OR_RETURN(open.count, ElementCount(open.shape));
  return absl::OkStatus();
}

absl::Status OpenValues(const v1::Operand& operand, OpenOperand& open) {
  TENSORCMP_ASSIGN_OR_RETURN(auto encoded, EncodeLiterals(open.type, operand.values()));
  const int given = operand.values().values_size();
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, given, open));
  if (given != open.count) {
    return Invalid("there are ", given, " values, but the shape ", DimsText(open.shape), " needs ",
                   open.count);
  }
  const auto bytes = std::make_shared<std::vector<std::byte>>(std::move(encoded));
  open.source = std::make_shared<MemorySource>(open.type, Bytes{bytes->data(), bytes});
  return absl::OkStatus();
}

absl::Status OpenData(const v1::Operand& operand, const Lease& owner, OpenOperand& open) {
  const int64_t given = std::ssize(operand.data());
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, given / SizeBytes(open.type), open));
  TENSORCMP_RETURN_IF_ERROR(CheckSize(open.type, open.shape, given));
  const auto* data = reinterpret_cast<const std::byte*>(operand.data().data());
  open.source = std::make_shared<MemorySource>(open.type, Bytes{data, owner});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpenOperand> Open(const v1::Operand& operand, const Lease& owner) {
  OpenOperand open;
  if (operand.dtype() != v1::DATA_TYPE_UNSPECIFIED) {
    open.type = FromWire(operand.dtype());
  } else if (!operand.has_values()) {
    return Invalid("dtype is not set; only literal values have a default type");
  }
  if (operand.has_values()) {
    TENSORCMP_RETURN_IF_ERROR(OpenValues(operand, open));
  } else if (operand.has_data()) {
    TENSORCMP_RETURN_IF_ERROR(OpenData(operand, owner, open));
  } else {
    if (!operand.has_shape()) return Invalid("shape is not set; a streamed operand needs one");
    TENSORCMP_RETURN_IF_ERROR(SetShape(operand, 0, open));
  }
  return open;
}

}  // namespace tensorcmp
