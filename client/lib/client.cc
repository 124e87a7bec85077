#include "client/lib/client.h"

#include <utf8_validity.h>

#include "client/lib/rearrange.h"
#include "core/options.h"
#include "core/pair_run.h"
#include "core/text.h"
#include "kernels/arithmetic.h"

namespace tensorcmp {
namespace {

v1::Operand OperandOf(const std::optional<Tensor>& tensor) {
  v1::Operand operand;
  if (!tensor) {
    operand.mutable_missing();
    return operand;
  }
  operand.set_dtype(ToWire(tensor->type));
  operand.mutable_shape()->mutable_dims()->Assign(tensor->shape.begin(), tensor->shape.end());
  operand.mutable_streamed();
  if (const Quantization* own = tensor->quantization.get()) {
    v1::Quantization& message = *operand.mutable_quantization();
    *message.mutable_scale() = OperandOf(own->scale);
    if (own->zero_point) *message.mutable_zero_point() = OperandOf(own->zero_point);
    if (own->blocks.axis) message.set_axis(*own->blocks.axis);
    message.mutable_block()->Assign(own->blocks.block.begin(), own->blocks.block.end());
    message.set_global_scale(own->global_scale);
  }
  return operand;
}

// A message's text must be UTF-8, and a file's name need not be.
std::string AsUtf8(const std::string& name) {
  return utf8_range::IsStructurallyValid(name) ? name : Printable(name);
}

// Whether the pair can go to Client::Run as it is.
bool IsReady(const TensorPair& pair) {
  return std::ranges::all_of(pair.operands(), [](const Tensor* tensor) {
    return tensor == nullptr || (tensor->fault.ok() && tensor->quantization == nullptr);
  });
}

// Returns the pair's error, if it has one.
std::optional<v1::Error> MakeReady(TensorPair& pair) {
  const auto error = [&](int role, const absl::Status& status, v1::ErrorReason reason) {
    return PairError(pair.name, kRoleNames[role], status, reason);
  };
  for (int role = 0; role < kRoleCount; ++role) {
    const Tensor* tensor = pair.operands()[role];
    if (tensor != nullptr && !tensor->fault.ok()) {
      return error(role, tensor->fault, v1::ERROR_REASON_READ);
    }
  }
  for (const Role side : kSides) {
    std::optional<Tensor>& tensor = pair.tensor(side);
    if (!tensor || tensor->quantization == nullptr) continue;
    absl::StatusOr<Tensor> flat = FlattenScales(*tensor);
    if (!flat.ok()) return error(side, flat.status(), v1::ERROR_REASON_OPERAND);
    if (!GoesInHeader(tensor->quantization->scale)) tensor = *std::move(flat);
  }
  return std::nullopt;
}

}  // namespace

v1::Pair Client::MakeHeader(const TensorPair& pair, int64_t id) {
  v1::Pair header;
  header.set_pair_id(id);
  header.set_name(AsUtf8(pair.name));
  *header.mutable_actual() = OperandOf(pair.actual);
  *header.mutable_expected() = OperandOf(pair.expected);
  if (pair.bound) *header.mutable_bound() = OperandOf(pair.bound);
  if (pair.baseline) *header.mutable_baseline() = OperandOf(pair.baseline);
  if (pair.mask) *header.mutable_mask() = OperandOf(pair.mask);
  if (pair.options) *header.mutable_options() = *pair.options;
  return header;
}

LocalSources Client::SourcesOf(const TensorPair& pair) {
  LocalSources sources;
  const ByRole<const Tensor*> operands = pair.operands();
  for (int role = 0; role < kRoleCount; ++role) {
    if (operands[role] != nullptr) sources[role] = operands[role]->source;
  }
  return sources;
}

absl::StatusOr<Report> Client::Compare(std::span<const TensorPair> pairs,
                                       const v1::Options& options, const Progress& progress) {
  const DefaultArithmetic arithmetic;
  if (pairs.empty()) return Invalid("there are no tensors to compare");

  int64_t done = 0, total = 0;
  for (const TensorPair& pair : pairs) {
    for (const Tensor* tensor : pair.operands()) {
      if (tensor == nullptr || !tensor->fault.ok()) continue;
      if (tensor->source == nullptr) {
        return Invalid("tensor ", Quoted(pair.name), " has an operand with no source");
      }
      if (tensor->wait)
        TENSORCMP_RETURN_IF_ERROR(Within("tensor " + Quoted(pair.name), tensor->wait()));
    }

    total += pair.ComparedCount();
  }
  const Advance advance = [&](int64_t elements) {
    done = std::min(done + elements, total);
    if (progress) progress(done, total);
  };
  TENSORCMP_ASSIGN_OR_RETURN(Report report, std::ranges::all_of(pairs, IsReady)
                                                ? Run(pairs, options, advance)
                                                : PrepareAndRun(pairs, options, advance));
  for (int i = 0; i < report.summaries_size(); ++i) {
    const TensorPair& pair = pairs[i];
    v1::Summary& summary = *report.mutable_summaries(i);
    if (!pair.actual_name.empty()) summary.set_actual_name(AsUtf8(pair.actual_name));
    if (!pair.nearest_name.empty()) summary.set_nearest_name(AsUtf8(pair.nearest_name));
  }
  return report;
}

absl::StatusOr<Report> Client::PrepareAndRun(std::span<const TensorPair> pairs,
                                             const v1::Options& options, const Advance& advance) {
  TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
  std::vector<TensorPair> ready;
  std::vector<std::optional<v1::Error>> errors;
  for (TensorPair pair : pairs) {
    if (!errors.emplace_back(MakeReady(pair))) ready.push_back(std::move(pair));
  }
  TENSORCMP_ASSIGN_OR_RETURN(Report answered,
                             ready.empty() ? Report() : Run(ready, options, advance));
  Report report;
  for (int i = 0, next = 0; i < std::ssize(pairs); ++i) {
    v1::Summary& summary = *report.add_summaries();
    if (errors[i]) {
      summary.set_name(AsUtf8(pairs[i].name));
      summary.set_verdict(v1::VERDICT_ERROR);
      *summary.mutable_error() = *std::move(errors[i]);
    } else {
      summary.Swap(answered.mutable_summaries(next++));
    }
    summary.set_pair_id(i);
  }
  Conclude(checked.total_gates, report);
  return report;
}

}  // namespace tensorcmp
