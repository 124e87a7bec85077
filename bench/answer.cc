#include "bench/answer.h"

#include <google/protobuf/util/field_comparator.h>
#include <google/protobuf/util/message_differencer.h>

#include "client/lib/client.h"
#include "core/summary/summary.h"

namespace tensorcmp::bench {
namespace {

using google::protobuf::util::MessageDifferencer;

// This many pieces keep a GPU busy, and their partials take only a few MiB.
constexpr int64_t kUsualPieces = 1 << 14, kLeastPieceElements = 256;

OperandTypes TypesOf(const TensorPair& pair) {
  OperandTypes types;
  for (int role = 0; role < kRoleCount; ++role) {
    const int shift = role < kTensorRoles ? 0 : 62;  // One scale serves every element.
    if (const Tensor* tensor = pair.operands()[role]) types.Add(role, tensor->type, shift);
  }
  return types;
}

ReferencePair ReferenceFor(const TensorPair& pair, const Plan& plan) {
  ReferencePair reference{.plan = plan, .mask_count = pair.mask ? CountOf(pair.mask->shape) : 0};
  for (int role = 0; role < kRoleCount; ++role) {
    if (const Tensor* tensor = pair.operands()[role]) {
      reference.data[role] = tensor->source->address();
    }
  }
  return reference;
}

std::vector<ReferencePiece> CutIntoPieces(std::span<const TensorPair> pairs) {
  int64_t total = 0;
  for (const TensorPair& pair : pairs) total += pair.ComparedCount();
  const int64_t length = std::max(total / kUsualPieces, kLeastPieceElements);
  std::vector<ReferencePiece> pieces;
  for (int64_t pair = 0; pair < std::ssize(pairs); ++pair) {
    const int64_t count = pairs[pair].ComparedCount();
    for (int64_t first = 0; first < count; first += length) {
      pieces.push_back({pair, first, std::min(first + length, count)});
    }
  }
  return pieces;
}

absl::StatusOr<Report> CompareOnCpu(const Workload& workload) {
  TENSORCMP_ASSIGN_OR_RETURN(const Workload copy, CopyTo(HostPreparer(), workload));
  return MakeLocalClient(MakeCpuBackend())->Compare(copy.pairs, copy.options);
}

}  // namespace

absl::StatusOr<Answer> Answer::Of(const Workload& workload) {
  if (workload.pairs[0].actual->quantization != nullptr && !workload.preparer->memory().is_host()) {
    TENSORCMP_ASSIGN_OR_RETURN(const Workload copy, CopyTo(HostPreparer(), workload));
    return Of(copy);
  }
  TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions options, CheckOptions(workload.options));
  std::vector<PairPlan> plans;
  std::vector<ReferencePair> references;
  for (const TensorPair& pair : workload.pairs) {
    TENSORCMP_ASSIGN_OR_RETURN(plans.emplace_back(), MakePlan(options, TypesOf(pair)));
    references.push_back(ReferenceFor(pair, plans.back().plan));
  }
  const std::vector<ReferencePiece> pieces = CutIntoPieces(workload.pairs);
  TENSORCMP_ASSIGN_OR_RETURN(const auto partials, workload.preparer->Compare(references, pieces));
  std::vector<Partial> totals(plans.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    totals[pieces[i].pair] = Merge(totals[pieces[i].pair], partials[i]);
  }
  Report on_cpu;
  if (workload.options.logits()) {
    TENSORCMP_ASSIGN_OR_RETURN(on_cpu, CompareOnCpu(workload));
  }

  Answer answer;
  for (int i = 0; i < std::ssize(plans); ++i) {
    const TensorPair& pair = workload.pairs[i];
    v1::Summary& summary = answer.summaries_.emplace_back();
    *summary.mutable_options() = plans[i].in_force;
    summary.mutable_shape()->mutable_dims()->Assign(pair.expected->shape.begin(),
                                                    pair.expected->shape.end());
    if (workload.options.logits()) *summary.mutable_logits() = on_cpu.summaries(i).logits();
    Summarize(plans[i], totals[i], pair.ComparedCount(), summary);
  }
  const auto* words = reinterpret_cast<const uint32_t*>(workload.block.get());
  TENSORCMP_ASSIGN_OR_RETURN(answer.plain_sum_,
                             workload.preparer->SumWords(words, workload.size_bytes / 4));
  return answer;
}

absl::Status Answer::Check(const absl::StatusOr<Report>& report) const {
  TENSORCMP_RETURN_IF_ERROR(report.status());
  if (report->summaries_size() != std::ssize(summaries_)) return Invalid("a summary is missing");
  // Only the figures that come from sums may differ, and only in their last digits.
  google::protobuf::util::DefaultFieldComparator numbers;
  numbers.set_float_comparison(google::protobuf::util::DefaultFieldComparator::APPROXIMATE);
  numbers.SetDefaultFractionAndMargin(0, 0);
  for (const auto* sums : {v1::Metrics::descriptor(), v1::DotProductFigures::descriptor(),
                           v1::LogitsFigures::descriptor()}) {
    for (int i = 0; i < sums->field_count(); ++i) {
      if (sums->field(i)->type() != google::protobuf::FieldDescriptor::TYPE_DOUBLE) continue;
      numbers.SetFractionAndMargin(sums->field(i), 1e-6, 1e-15);
    }
  }
  for (int i = 0; i < report->summaries_size(); ++i) {
    std::string differences;
    {
      MessageDifferencer differencer;
      differencer.set_scope(MessageDifferencer::PARTIAL);
      differencer.set_field_comparator(&numbers);
      differencer.ReportDifferencesToString(&differences);
      if (differencer.Compare(summaries_[i], report->summaries(i))) continue;
    }
    return Invalid("the answer for ", report->summaries(i).name(), " is wrong: ", differences);
  }
  return absl::OkStatus();
}

absl::Status Answer::CheckPlainSum(uint32_t sum) const {
  return sum == plain_sum_ ? absl::OkStatus() : Invalid("the plain sum is wrong");
}

}  // namespace tensorcmp::bench
