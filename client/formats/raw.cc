// A raw file has only elements. The hints or the other side's tensor give its type and shape.
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

absl::StatusOr<Tensor> RawTensor(const Content& content, DType type, const Dims& shape) {
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  // The size tells whether 4-bit elements are packed.
  for (const TypeInfo& info : kTypes) {
    if (info.unpacked == type && SizeBytes(info.type, count) == content.size()) {
      return Tensor{"", info.type, shape, content.Elements(info.type)};
    }
  }
  TENSORCMP_RETURN_IF_ERROR(CheckSize(type, shape, content.size()));
  return Tensor{"", type, shape, content.Elements(type)};
}

absl::Status RawError(const absl::Status& format_error, std::string_view how,
                      const absl::Status& fault) {
  if (!format_error.ok()) return format_error;
  return Invalid("it is of no known format, and as raw bytes", how, fault.message());
}

Tensor FitRawTensor(const Input& input, const absl::Status& format_error, const Tensor& partner) {
  const FileHints& hints = input.hints;
  if (absl::IsNotFound(partner.fault)) {  // It will only be reported as missing.
    return *RawTensor(input.content, DType::kU8, {input.content.size()});
  }
  // A text file's type is only a guess, so it cannot stand in for --dtype.
  const bool lacks_hints = !partner.fault.ok() || (!hints.type && partner.fit);
  const absl::StatusOr<Tensor> tensor =
      lacks_hints ? Invalid("needs ", hints.type ? "" : "--dtype",
                            hints.type || hints.shape ? "" : " and ", hints.shape ? "" : "--shape")
                  : RawTensor(input.content, hints.type.value_or(Unpacked(partner.type)),
                              hints.shape.value_or(partner.shape));
  if (tensor.ok()) {
    Tensor fitted = *tensor;
    if (!hints.type) fitted.quantization = partner.quantization;
    return fitted;
  }
  const absl::Status fault =
      RawError(format_error, lacks_hints ? " it " : " like the other side, ", tensor.status());
  return {.type = hints.type.value_or(DType::kF32), .fault = Within(input.path, fault)};
}

}  // namespace

absl::StatusOr<TensorFile> ReadRaw(const Input& input, const absl::Status& format_error) {
  const FileHints& hints = input.hints;
  TensorFile file{.format = "raw bytes",
                  .used_type_hint = hints.type.has_value(),
                  .used_shape_hint = hints.shape.has_value()};
  if (hints.type && hints.shape) {
    const absl::StatusOr<Tensor> tensor = RawTensor(input.content, *hints.type, *hints.shape);
    if (!tensor.ok()) return RawError(format_error, ", ", tensor.status());
    file.tensors = {*tensor};
    return file;
  }
  Tensor& tensor =
      file.tensors.emplace_back(FitRawTensor(input, format_error, Unreadable("", Invalid(""))));
  tensor.fit = [input, format_error](const Tensor& partner) {
    return FitRawTensor(input, format_error, partner);
  };
  return file;
}

}  // namespace tensorcmp
