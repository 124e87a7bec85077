#include "client/formats/mask_file.h"

#include "client/formats/tensor_file.h"
#include "client/lib/rearrange.h"

namespace tensorcmp {

absl::StatusOr<Masks> OpenMasks(const std::string& path, const std::optional<Dims>& shape) {
  TENSORCMP_ASSIGN_OR_RETURN(TensorFile file, OpenTensorFile(path));
  std::erase_if(file.tensors, std::mem_fn(&Tensor::is_extra));
  if (file.tensors.empty()) return Invalid(path, ": it holds no masks");
  for (Tensor& mask : file.tensors) {
    if (!shape) break;
    const std::string name = mask.name;
    if (mask.fit) mask = mask.fit({.type = DType::kBool, .shape = *shape});
    TENSORCMP_RETURN_IF_ERROR(mask.fault);
    absl::StatusOr<Tensor> reshaped = Reshape(mask, *shape);
    TENSORCMP_RETURN_IF_ERROR(Within(path, reshaped.status()));
    mask = *std::move(reshaped);
    mask.name = name, mask.fit = nullptr;
  }
  return Masks{path, std::move(file.tensors), std::move(file.notes), std::move(file.parts)};
}

}  // namespace tensorcmp
