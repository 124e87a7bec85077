#include <algorithm>
#include <atomic>
#include <map>

#include "client/lib/client.h"
#include "core/comparison.h"
#include "core/summary.h"
#include "core/wire_check.h"
#include "kernels/arithmetic.h"

namespace tensorcmp {
namespace {

// For pairs up to this size, most of the time goes to what surrounds the backend. So whole groups
// of them go to the threads, a round of groups between two calls of the progress function.
constexpr int64_t kSmallElements = 1 << 16;
constexpr size_t kGroupPairs = 64;
constexpr size_t kRoundPairs = 128 * kGroupPairs;

bool IsSmallAndInHostMemory(const TensorPair& pair) {
  return pair.ComparedCount() <= kSmallElements &&
         std::ranges::all_of(pair.operands(), [](const Tensor* tensor) {
           return tensor == nullptr ||
                  (tensor->source != nullptr && tensor->source->address() != nullptr &&
                   tensor->source->memory().is_host());
         });
}

// Whether a pair passes once no element mismatches and its tolerance is seen to mean something. A
// rule or an option that is not listed here takes the whole way.
bool AllowsShortCut(const v1::Options& options) {
  static constexpr std::array kRules = {v1::RULE_UNSPECIFIED, v1::RULE_CLOSE, v1::RULE_EITHER,
                                        v1::RULE_ULP, v1::RULE_EXACT};
  static constexpr auto kOptions = std::to_array<std::string_view>(
      {"rule", "atol", "rtol", "ulps", "equal_nan", "max_mismatch_fraction", "check_dtype",
       "list_mismatches", "list_all_mismatches", "explain"});
  const auto is_listed = [](auto* field) {
    return std::ranges::count(kOptions, field->name()) > 0;
  };
  return CheckAllKnown(options).ok() && std::ranges::count(kRules, options.rule()) > 0 &&
         std::ranges::all_of(FieldsOf(options), is_listed);
}

size_t GroupCount(size_t pairs) { return (pairs + kGroupPairs - 1) / kGroupPairs; }

template <class Pair>
std::span<const Pair> Part(std::span<const Pair> pairs, size_t first, size_t most) {
  return pairs.subspan(first, std::min(most, pairs.size() - first));
}

class LocalClient final : public Client {
 public:
  explicit LocalClient(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  bool SurelyPasses(std::span<const DensePair> pairs, const v1::Options& options) override {
    const DefaultArithmetic arithmetic;
    const absl::StatusOr<CheckedOptions> checked = CheckOptions(options);
    if (pairs.empty() || !IsForGroups() || !checked.ok() || !AllowsShortCut(options)) return false;
    std::atomic<bool> all_match = std::ranges::all_of(pairs, [](const DensePair& pair) {
      return pair.count > 0 && pair.count <= kSmallElements && pair.actual != nullptr &&
             pair.expected != nullptr;
    });
    backend_->ForEach(GroupCount(pairs.size()), [&](size_t group) {
      if (all_match && !AllMatch(Part(pairs, group * kGroupPairs, kGroupPairs), *checked)) {
        all_match = false;
      }
    });
    return all_match;
  }

 protected:
  absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, const v1::Options& options,
                             const Advance& advance) override {
    const bool in_groups = pairs.size() > kGroupPairs && IsForGroups() &&
                           std::ranges::all_of(pairs, IsSmallAndInHostMemory);
    return in_groups ? RunInGroups(pairs, options, advance)
                     : RunTogether(pairs, 0, options, advance);
  }

 private:
  // A GPU is better off with many pairs in one launch.
  bool IsForGroups() const { return backend_->NameFor({}) == "cpu"; }

  absl::StatusOr<Report> RunTogether(std::span<const TensorPair> pairs, size_t first_id,
                                     const v1::Options& options, const Advance& advance) {
    ReportBuilder builder;
    const auto respond = [&](v1::CompareStreamResponse response) {
      builder.Add(std::move(response));
      return absl::OkStatus();
    };
    const auto before_batch = [&](const Batch& batch) {
      advance(batch.elements);
      return absl::OkStatus();
    };
    Comparison comparison(*backend_, {respond, before_batch});
    TENSORCMP_RETURN_IF_ERROR(comparison.SetOptions(options));
    for (size_t i = 0; i < pairs.size(); ++i) {
      const auto header = std::make_shared<const v1::Pair>(
          MakeHeader(pairs[i], static_cast<int64_t>(first_id + i)));
      TENSORCMP_RETURN_IF_ERROR(comparison.Begin(header, SourcesOf(pairs[i])));
    }
    TENSORCMP_RETURN_IF_ERROR(comparison.Finish(std::ssize(pairs)));
    return builder.Finish(std::ssize(pairs));
  }

  absl::StatusOr<Report> RunInGroups(std::span<const TensorPair> pairs, const v1::Options& options,
                                     const Advance& advance) {
    TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
    Report report;
    for (size_t start = 0; start < pairs.size(); start += kRoundPairs) {
      const std::span<const TensorPair> round = Part(pairs, start, kRoundPairs);
      std::vector<absl::StatusOr<Report>> parts(GroupCount(round.size()));
      std::atomic<int64_t> elements = 0;
      backend_->ForEach(parts.size(), [&](size_t group) {
        const size_t first = group * kGroupPairs;
        parts[group] = RunTogether(Part(round, first, kGroupPairs), start + first, options,
                                   [&](int64_t more) { elements += more; });
      });
      for (absl::StatusOr<Report>& part : parts) {
        TENSORCMP_RETURN_IF_ERROR(part.status());
        std::vector<v1::Summary*> taken(part->summaries_size());
        part->mutable_summaries()->ExtractSubrange(0, part->summaries_size(), taken.data());
        for (v1::Summary* summary : taken) report.mutable_summaries()->AddAllocated(summary);
      }
      advance(elements);
    }
    Conclude(checked.total_gates, report);
    return report;
  }

  bool AllMatch(std::span<const DensePair> pairs, const CheckedOptions& options) {
    std::map<std::pair<DType, DType>, PairPlan> plans;
    std::vector<Tally> tallies;
    std::vector<Span> spans;
    tallies.reserve(pairs.size());
    spans.reserve(pairs.size());
    for (const DensePair& pair : pairs) {
      const DType actual = pair.actual_type, expected = pair.expected_type;
      const auto [known, is_new] = plans.try_emplace({actual, expected});
      if (is_new) {
        absl::StatusOr<PairPlan> plan = MakePlan(options, {{actual, expected}});
        if (!plan.ok()) return false;
        if (plan->in_force.check_dtype() && !AreOfOneType(plan->plan.types)) return false;
        known->second = *std::move(plan);
      }
      tallies.emplace_back(known->second.plan, 0).ForgoExtrema();
      spans.push_back({&tallies.back(), 0, pair.count, {pair.actual, pair.expected}});
    }
    return backend_->Run(spans).ok() && std::ranges::all_of(spans, [&](const Span& span) {
             const Partial total = span.tally->Total();
             const ByRole<DType>& types = span.tally->plan().types.of;
             return total.counts[kMismatches] == 0 &&
                    !ProvesNothing(plans.at({types[kActual], types[kExpected]}), total, span.count);
           });
  }

  std::shared_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend) {
  return std::make_unique<LocalClient>(std::move(backend));
}

}  // namespace tensorcmp
