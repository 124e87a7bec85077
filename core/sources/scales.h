// Makes one side's scales and zero points ready for the engine.
#pragma once

#include "core/sources/operand.h"

namespace tensorcmp {

using OpenOperands = ByRole<std::optional<OpenOperand>>;

// Checks them, spreads them unless they are flat already, and enters them in `types`.
absl::Status PrepareScales(Role side, const v1::Quantization& message, OpenOperands& operands,
                           OperandTypes& types);

}  // namespace tensorcmp
