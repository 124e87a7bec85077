#include "client/lib/job.h"

#include <utf8_validity.h>

#include "base/text.h"

namespace tensorcmp {
namespace {

v1::Operand OperandOf(const Tensor* tensor) {
  v1::Operand operand;
  if (tensor == nullptr) {
    operand.mutable_missing();
    return operand;
  }
  operand.set_dtype(ToWire(tensor->type));
  operand.mutable_shape()->mutable_dims()->Assign(tensor->shape.begin(), tensor->shape.end());
  operand.mutable_streamed();
  if (const Quantization* own = tensor->quantization.get()) {
    v1::Quantization& message = *operand.mutable_quantization();
    *message.mutable_scale() = OperandOf(&own->scale);
    if (own->zero_point) *message.mutable_zero_point() = OperandOf(&*own->zero_point);
    if (own->blocks.axis) message.set_axis(*own->blocks.axis);
    message.mutable_block()->Assign(own->blocks.block.begin(), own->blocks.block.end());
    message.set_global_scale(own->global_scale);
  }
  return operand;
}

}  // namespace

std::string AsUtf8(const std::string& name) {
  return utf8_range::IsStructurallyValid(name) ? name : Printable(name);
}

v1::Pair Job::Header() const {
  const ByRole<const Tensor*> operands = pair->operands();
  v1::Pair header;
  header.set_pair_id(id);
  header.set_name(AsUtf8(pair->name));
  *header.mutable_actual() = OperandOf(operands[kActual]);
  *header.mutable_expected() = OperandOf(operands[kExpected]);
  if (pair->bound) *header.mutable_bound() = OperandOf(operands[kBound]);
  if (pair->baseline || pair->expects_baseline)
    *header.mutable_baseline() = OperandOf(operands[kBaseline]);
  if (pair->mask) *header.mutable_mask() = OperandOf(operands[kMask]);
  if (pair->options) *header.mutable_options() = *pair->options;
  return header;
}

LocalSources Job::Sources() const {
  LocalSources sources;
  const ByRole<const Tensor*> operands = pair->operands();
  for (int role = 0; role < kRoleCount; ++role) {
    if (operands[role] != nullptr) sources[role] = operands[role]->source;
  }
  return sources;
}

void Job::Answer(v1::Summary summary, Results& results) const {
  if (!pair->actual_name.empty()) summary.set_actual_name(AsUtf8(pair->actual_name));
  if (!pair->nearest_name.empty()) summary.set_nearest_name(AsUtf8(pair->nearest_name));
  results.Put(id, std::move(summary));
}

}  // namespace tensorcmp
