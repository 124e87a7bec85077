#include "client/lib/client.h"

#include <utf8_validity.h>

#include "core/text.h"

namespace tensorcmp {
namespace {

v1::Operand Describe(const std::optional<Tensor>& tensor) {
  v1::Operand operand;
  if (!tensor) {
    operand.mutable_missing();
    return operand;
  }
  operand.set_dtype(ToWire(tensor->type));
  operand.mutable_shape()->mutable_dims()->Assign(tensor->shape.begin(), tensor->shape.end());
  operand.mutable_streamed();
  return operand;
}

}  // namespace

v1::Pair Client::MakeHeader(const TensorPair& pair, int64_t id) {
  v1::Pair header;
  header.set_pair_id(id);
  // A message's text must be UTF-8, and a file's name need not be.
  header.set_name(utf8_range::IsStructurallyValid(pair.name) ? pair.name : Printable(pair.name));
  *header.mutable_actual() = Describe(pair.actual);
  *header.mutable_expected() = Describe(pair.expected);
  if (pair.bound) *header.mutable_bound() = Describe(pair.bound);
  if (pair.options) *header.mutable_options() = *pair.options;
  return header;
}

absl::StatusOr<Report> Client::Compare(std::span<const TensorPair> pairs,
                                       const v1::Options& options, const Progress& progress) {
  if (pairs.empty()) return Invalid("there are no tensors to compare");

  int64_t done = 0, total = 0;
  for (const TensorPair& pair : pairs) {
    for (const Tensor* tensor : pair.operands()) {
      if (tensor == nullptr) continue;
      if (tensor->source == nullptr) {
        return Invalid("tensor ", Quoted(pair.name), " has an operand with no source");
      }
      if (tensor->wait)
        TENSORCMP_RETURN_IF_ERROR(Within("tensor " + Quoted(pair.name), tensor->wait()));
    }

    total += pair.ComparedCount();
  }
  return Run(pairs, options, [&](int64_t elements) {
    done = std::min(done + elements, total);
    if (progress) progress(done, total);
  });
}

}  // namespace tensorcmp
