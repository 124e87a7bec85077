#include "client/formats/readers.h"

namespace tensorcmp {

absl::StatusOr<TensorFile> ReadRaw(const SharedFile& file, const FileHints& hints) {
  if (!hints.type || !hints.shape) {
    return Invalid(
        "it is not a .npy or .safetensors file; to read it as raw bytes, give --dtype and --shape");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckSize(*hints.type, *hints.shape, file->size()));
  return TensorFile{
      .tensors = {{file->stem(), *hints.type, *hints.shape, MakeFileSource(file, 0, *hints.type)}},
      .used_type_hint = true,
      .used_shape_hint = true};
}

}  // namespace tensorcmp
