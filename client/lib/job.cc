#include "client/lib/job.h"

#include <utf8_validity.h>

#include <set>

#include "base/text.h"
#include "client/lib/holders.h"
#include "client/lib/rearrange.h"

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

// Returns whether the pair can go to Client::Run unchanged.
bool NeedsNoPreparation(const TensorPair& pair) {
  return std::ranges::all_of(pair.operands(), [](const Tensor* tensor) {
    return tensor == nullptr || (tensor->fault.ok() && tensor->quantization == nullptr);
  });
}

// Returns the pair's error, if it has one.
std::optional<v1::Error> PrepareOperands(TensorPair& pair) {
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
    HeapOptional<Tensor>& tensor = pair.tensor(side);
    if (!tensor || tensor->quantization == nullptr) continue;
    absl::StatusOr<Tensor> flat = FlattenScales(*tensor);
    if (!flat.ok()) return error(side, flat.status(), v1::ERROR_REASON_OPERAND);
    if (!FitsInHeader(tensor->quantization->scale)) tensor = *std::move(flat);
  }
  return std::nullopt;
}

}  // namespace

absl::Status WaitForTensors(std::span<const TensorPair> pairs) {
  std::set<decltype(Tensor::awaited)> awaited;
  for (const TensorPair& pair : pairs) {
    for (const Tensor* tensor : pair.operands()) {
      if (tensor == nullptr || !tensor->fault.ok()) continue;
      if (tensor->source == nullptr) {
        return Invalid("tensor ", Quoted(pair.name), " has an operand with no source");
      }
      if (!tensor->wait || (tensor->awaited && !awaited.insert(tensor->awaited).second)) continue;
      TENSORCMP_RETURN_IF_ERROR(Within("tensor " + Quoted(pair.name), tensor->wait()));
    }
  }
  return absl::OkStatus();
}

std::vector<Job> MakeJobs(std::span<const TensorPair> pairs, std::deque<TensorPair>& changed,
                          Results& results) {
  std::vector<Job> jobs;
  jobs.reserve(pairs.size());
  for (int64_t id = 0; id < std::ssize(pairs); ++id) {
    Job job{&pairs[id], id};
    if (NeedsNoPreparation(*job.pair)) {
      jobs.push_back(job);
    } else if (std::optional<v1::Error> error = PrepareOperands(changed.emplace_back(*job.pair))) {
      changed.pop_back();
      v1::Summary summary;
      summary.set_pair_id(id);
      summary.set_name(AsUtf8(job.pair->name));
      summary.set_verdict(v1::VERDICT_ERROR);
      *summary.mutable_error() = *std::move(error);
      job.Answer(std::move(summary), results);
    } else {
      jobs.push_back({&changed.back(), id});
    }
  }
  return jobs;
}

Client::Advance MakeAdvance(std::span<const TensorPair> pairs, const Progress& progress) {
  int64_t total = 0;
  for (const TensorPair& pair : pairs) total += pair.ComparedCount();
  return [&progress, total, done = int64_t{0}](int64_t elements) mutable {
    done = std::min(done + elements, total);
    if (progress) progress(done, total);
  };
}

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
  header.set_wants_partial(wants_partial);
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
  NameHolders(*pair, summary);
  results.Put(id, std::move(summary));
}

void Job::AddMismatches(Mismatches mismatches, Results& results) const {
  NameHolders(*pair, mismatches);
  results.AddMismatches(id, std::move(mismatches));
}

}  // namespace tensorcmp
