#include "core/sources/scales.h"

#include "base/text.h"
#include "core/limits.h"
#include "core/sources/factories.h"
#include "core/sources/unpacked.h"
#include "core/tensor/blocks.h"

namespace tensorcmp {
namespace {

absl::Status CheckNumeric(std::string_view what, DType type) {
  if (!IsComplex(type) && type != DType::kBool) return absl::OkStatus();
  return Invalid(what, " cannot be of the type ", Info(type).name);
}

absl::Status SpreadOverBlocks(const Blocks& blocks, OpenedOperand& operand) {
  if (blocks.is_flat()) return absl::OkStatus();
  if (operand.source == nullptr ||
      SizeBytes(Unpacked(operand.type), operand.count) > kMaxSpreadBytes) {
    return Invalid("scales and zero points that are streamed or take more than ", kMaxSpreadBytes,
                   " bytes must each serve 1, 2, 4 and so on up to 256 elements in a row");
  }
  TENSORCMP_ASSIGN_OR_RETURN(Bytes grid,
                             UnpackedSource(*operand.source, operand.type).Read(0, operand.count));
  operand.type = Unpacked(operand.type);
  operand.source = MakeSpreadSource(blocks, operand.type, std::move(grid));
  return absl::OkStatus();
}

}  // namespace

absl::Status PrepareScales(Role side, const v1::Quantization& message, OpenedOperands& operands,
                           OperandTypes& types) {
  std::optional<OpenedOperand>&scale = operands[ScaleOf(side)], &zero = operands[ZeroPointOf(side)];
  if (!scale || message.has_zero_point() != zero.has_value()) {
    return Invalid("its ", scale ? "zero point" : "scale", " is missing");
  }
  if (message.scale().has_quantization() || message.zero_point().has_quantization()) {
    return Invalid("a scale or zero point cannot be quantized itself; use global_scale");
  }
  if (!std::isfinite(message.global_scale())) {
    return Invalid("global_scale is ", Shortest(message.global_scale()), "; it must be finite");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckNumeric("a quantized tensor", operands[side]->type));
  const BlockHints hints{message.has_axis() ? std::optional(message.axis()) : std::nullopt,
                         {message.block().begin(), message.block().end()}};
  TENSORCMP_ASSIGN_OR_RETURN(Blocks blocks,
                             Blocks::Resolve(operands[side]->shape, scale->shape, hints));
  for (const int role : {ScaleOf(side), ZeroPointOf(side)}) {
    if (!operands[role]) continue;
    OpenedOperand& operand = *operands[role];
    TENSORCMP_RETURN_IF_ERROR(CheckNumeric("a scale or zero point", operand.type));
    TENSORCMP_ASSIGN_OR_RETURN(blocks, ZeroPointBlocks(blocks, scale->shape, operand.shape));
    if (operands[side]->count > 0) TENSORCMP_RETURN_IF_ERROR(SpreadOverBlocks(blocks, operand));
    types.Add(role, operand.type, blocks.Shift());
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
