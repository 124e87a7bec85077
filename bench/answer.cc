#include "bench/answer.h"

#include <google/protobuf/util/field_comparator.h>
#include <google/protobuf/util/message_differencer.h>

#include <numeric>

#include "client/lib/client.h"
#include "core/summary.h"
#include "kernels/workers.h"

namespace tensorcmp::bench {
namespace {

using google::protobuf::util::MessageDifferencer;

constexpr int64_t kPieceElements = 1 << 16;

void Add(const Plan& plan, const Element& element, Partial& partial) {
  const Values v = Decode(plan.types, element);
  const Judgement judgement = Judge(plan, v);
  partial.counts[kMismatches] += judgement.mismatch;
  if (!IsFinite(v)) return CountNonFinite(v, judgement, [&](Count c) { ++partial.counts[c]; });
  const double e = judgement.term;
  const std::array<double, kSumCount> terms = {std::abs(v.d), v.d,       v.d * v.d, v.x, v.r,
                                               v.x * v.x,     v.r * v.r, v.x * v.r, e,   e * e};
  for (int sum = 0; sum < kSumCount; ++sum) partial.sums[sum] += terms[sum];
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const double value =
        Quotient(plan.types.count > kBound ? ExtremumFraction<true>(kind, plan, v)
                                           : ExtremumFraction<false>(kind, plan, v));
    if (value > partial.extrema[kind].value) partial.extrema[kind] = {value, element};
  }
}

v1::Summary WorkOut(const TensorPair& pair, const CheckedOptions& options, Workers& workers) {
  OperandTypes types;
  if (pair.bound) types.count = kLoopRoles;
  ByRole<const std::byte*> data{};
  for (int role = 0; role < types.count; ++role) {
    types.of[role] = pair.operands()[role]->type;
    data[role] = pair.operands()[role]->source->address();
  }
  // A mask has the last of the tensor's axes.
  const std::byte* mask = pair.mask ? pair.mask->source->address() : nullptr;
  const int64_t mask_count = pair.mask ? CountOf(pair.mask->shape) : 0;
  if (pair.mask) types.Add(kMask, DType::kBool);
  const PairPlan plan = MakePlan(options, types).value();
  const int64_t count = pair.ComparedCount();
  std::vector<Partial> pieces((count + kPieceElements - 1) / kPieceElements);
  workers.ForEach(pieces.size(), [&](size_t piece) {
    const auto first = static_cast<int64_t>(piece) * kPieceElements;
    for (int64_t i = first; i < std::min(first + kPieceElements, count); ++i) {
      if (mask != nullptr && mask[i % mask_count] == std::byte{0}) {
        ++pieces[piece].counts[kMasked];
      } else {
        Add(plan.plan, LoadElement(types, data, 0, i), pieces[piece]);
      }
    }
  });
  v1::Summary summary;
  *summary.mutable_options() = plan.in_force;
  summary.mutable_shape()->mutable_dims()->Assign(pair.expected->shape.begin(),
                                                  pair.expected->shape.end());
  if (options.options.logits()) {
    const Report on_cpu =
        MakeLocalClient(MakeCpuBackend())->Compare({&pair, 1}, options.options).value();
    *summary.mutable_logits() = on_cpu.summaries(0).logits();
  }
  Partial total;
  for (const Partial& piece : pieces) total = Merge(total, piece);
  Summarize(plan, total, count, summary);
  return summary;
}

}  // namespace

Answer::Answer(const Workload& workload) {
  Workers workers(0);
  const CheckedOptions options = CheckOptions(workload.options).value();
  for (const TensorPair& pair : workload.pairs)
    summaries_.push_back(WorkOut(pair, options, workers));
  const auto* words = reinterpret_cast<const uint32_t*>(workload.block.get());
  plain_sum_ = std::accumulate(words, words + workload.size_bytes / 4, uint32_t{0});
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
