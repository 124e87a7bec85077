// Bare elements, described by the hints or by the tensor that they are compared with.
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

absl::Status AsRaw(const absl::Status& otherwise, std::string_view how, const absl::Status& fault) {
  if (!otherwise.ok()) return otherwise;
  return Invalid("it is of no known format, and as raw bytes", how, fault.message());
}

Tensor FitRawTensor(const Input& input, const absl::Status& otherwise, const Tensor& partner) {
  const FileHints& hints = input.hints;
  if (absl::IsNotFound(partner.fault)) {  // It only has to be reported as missing.
    return *RawTensor(input.content, DType::kU8, {input.content.size()});
  }
  // The type of text is only a guess.
  const bool is_open = !partner.fault.ok() || (!hints.type && partner.fit);
  const absl::StatusOr<Tensor> tensor =
      is_open ? Invalid("needs ", hints.type ? "" : "--dtype",
                        hints.type || hints.shape ? "" : " and ", hints.shape ? "" : "--shape")
              : RawTensor(input.content, hints.type.value_or(Unpacked(partner.type)),
                          hints.shape.value_or(partner.shape));
  if (tensor.ok()) {
    Tensor fitted = *tensor;
    if (!hints.type) fitted.quantization = partner.quantization;
    return fitted;
  }
  const absl::Status fault =
      AsRaw(otherwise, is_open ? " it " : " like the other side, ", tensor.status());
  return {.type = hints.type.value_or(DType::kF32), .fault = Within(input.path, fault)};
}

}  // namespace

absl::StatusOr<TensorFile> ReadRaw(const Input& input, const absl::Status& otherwise) {
  const FileHints& hints = input.hints;
  TensorFile file{.format = "raw bytes",
                  .used_type_hint = hints.type.has_value(),
                  .used_shape_hint = hints.shape.has_value()};
  if (hints.type && hints.shape) {
    const absl::StatusOr<Tensor> tensor = RawTensor(input.content, *hints.type, *hints.shape);
    if (!tensor.ok()) return AsRaw(otherwise, ", ", tensor.status());
    file.tensors = {*tensor};
    return file;
  }
  Tensor& tensor =
      file.tensors.emplace_back(FitRawTensor(input, otherwise, Unreadable("", Invalid(""))));
  tensor.fit = [input, otherwise](const Tensor& partner) {
    return FitRawTensor(input, otherwise, partner);
  };
  return file;
}

}  // namespace tensorcmp
