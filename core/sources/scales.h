// Makes one side's scales and zero points ready for the engine.
#pragma once

#include "core/sources/operand.h"

namespace tensorcmp {

using OpenedOperands = ByRole<std::optional<OpenedOperand>>;

// Checks them, repeats them unless they have the engine's form already, and adds them to `types`.
absl::Status PrepareScales(Role side, const v1::Quantization& message, OpenedOperands& operands,
                           OperandTypes& types);

}  // namespace tensorcmp
