#include <algorithm>
#include <atomic>
#include <map>

#include "base/arithmetic.h"
#include "client/lib/client.h"
#include "client/lib/job.h"
#include "core/pass/comparison.h"
#include "core/summary/summary.h"
#include "core/wire/known_fields.h"
#include "kernels/reduce/slice.h"

namespace tensorcmp {
namespace {

// For pairs up to this size, most of the time goes to what surrounds the backend. So whole groups
// of them go to the threads, a round of groups between two calls of the progress function.
constexpr int64_t kSmallElements = 1 << 16;
constexpr size_t kGroupPairs = 64;
constexpr size_t kRoundPairs = 128 * kGroupPairs;

bool IsSmallAndInHostMemory(const Job& job) {
  const TensorPair& pair = *job.pair;
  return pair.ComparedCount() <= kSmallElements &&
         std::ranges::all_of(pair.operands(), [](const Tensor* tensor) {
           return tensor == nullptr ||
                  (tensor->source != nullptr && tensor->source->address() != nullptr &&
                   tensor->source->memory().is_host());
         });
}

// Under these rules and options, a pair passes if no element mismatches and its tolerance is not
// vacuous. Any other needs a full summary.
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
         std::ranges::all_of(PresentFields(options), is_listed);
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
  absl::Status Run(std::span<const Job> jobs, const v1::Options& options, const Advance& advance,
                   Results& results) override {
    const bool in_groups = jobs.size() > kGroupPairs && IsForGroups() &&
                           std::ranges::all_of(jobs, IsSmallAndInHostMemory);
    return in_groups ? RunInGroups(jobs, options, advance, results)
                     : RunTogether(jobs, options, advance, results);
  }

 private:
  // A GPU is better off with many pairs in one launch.
  bool IsForGroups() const { return backend_->NameFor({}) == "cpu"; }

  absl::Status RunTogether(std::span<const Job> jobs, const v1::Options& options,
                           const Advance& advance, Results& results) {
    size_t answered = 0;
    const auto respond = [&](v1::CompareStreamResponse response) {
      if (response.has_mismatch_batch()) {
        results.AddMismatches(jobs[answered].id,
                              std::move(*response.mutable_mismatch_batch()->mutable_mismatches()));
      } else if (response.has_summary()) {
        jobs[answered++].Answer(std::move(*response.mutable_summary()), results);
      }
      return absl::OkStatus();
    };
    const auto before_batch = [&](const Batch& batch) {
      advance(batch.elements);
      return absl::OkStatus();
    };
    Comparison comparison(*backend_, {respond, before_batch});
    TENSORCMP_RETURN_IF_ERROR(comparison.SetOptions(options));
    for (const Job& job : jobs) {
      TENSORCMP_RETURN_IF_ERROR(
          comparison.Begin(std::make_shared<const v1::Pair>(job.Header()), job.Sources()));
    }
    return comparison.Finish(std::ssize(jobs));
  }

  absl::Status RunInGroups(std::span<const Job> jobs, const v1::Options& options,
                           const Advance& advance, Results& results) {
    for (size_t start = 0; start < jobs.size(); start += kRoundPairs) {
      const std::span<const Job> round = Part(jobs, start, kRoundPairs);
      std::vector<absl::Status> statuses(GroupCount(round.size()));
      std::atomic<int64_t> elements = 0;
      const Advance count = [&](int64_t more) { elements += more; };
      backend_->ForEach(statuses.size(), [&](size_t group) {
        statuses[group] =
            RunTogether(Part(round, group * kGroupPairs, kGroupPairs), options, count, results);
      });
      for (const absl::Status& status : statuses) TENSORCMP_RETURN_IF_ERROR(status);
      advance(elements);
    }
    return absl::OkStatus();
  }

  bool AllMatch(std::span<const DensePair> pairs, const CheckedOptions& options) {
    std::map<std::pair<DType, DType>, PairPlan> plans;
    std::vector<MetricsTally> tallies;
    std::vector<Span> spans;
    tallies.reserve(pairs.size());
    spans.reserve(pairs.size());
    for (const DensePair& pair : pairs) {
      const DType actual = pair.actual_type, expected = pair.expected_type;
      const auto [known, is_new] = plans.try_emplace({actual, expected});
      if (is_new) {
        absl::StatusOr<PairPlan> plan = MakePlan(options, {{actual, expected}});
        if (!plan.ok()) return false;
        if (plan->in_force.check_dtype() && !HaveSameType(plan->plan.types)) return false;
        known->second = *std::move(plan);
      }
      tallies.emplace_back(known->second.plan, 0).SkipExtrema();
      spans.push_back({&tallies.back(), 0, pair.count, {pair.actual, pair.expected}});
    }
    return backend_->Run(spans).ok() && std::ranges::all_of(spans, [&](const Span& span) {
             const Partial total = MetricsOf(span).Total();
             const ByRole<DType>& types = span.tally->plan().types.of;
             return total.counts[kMismatches] == 0 &&
                    !IsVacuousPass(plans.at({types[kActual], types[kExpected]}), total, span.count);
           });
  }

  std::shared_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend) {
  return std::make_unique<LocalClient>(std::move(backend));
}

}  // namespace tensorcmp
