// Opens an operand's source, as its message names it.
#pragma once

#include "core/sources/source.h"
#include "core/types.h"

namespace tensorcmp {

struct OpenOperand {
  DType type = DType::kF64;
  Dims shape;
  int64_t count = 0;
  std::shared_ptr<const Source> source;  // Null if the bytes come in chunks.
};

// `operand` has a source other than `missing`, and `owner` keeps it alive.
absl::StatusOr<OpenOperand> Open(const v1::Operand& operand, const Lease& owner);

}  // namespace tensorcmp
