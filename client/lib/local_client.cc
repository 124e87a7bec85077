#include <algorithm>
#include <atomic>
#include <map>

#include "base/arithmetic.h"
#include "client/lib/client.h"
#include "client/lib/job.h"
#include "core/pass/comparison.h"
#include "core/pass/verdict.h"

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

// A verdict that fails is followed by a second read, which is cheap only for tensors in memory.
bool SuitsVerdictOnly(const TensorPair& pair) {
  const auto is_in_memory = [](const HeapOptional<Tensor>& side) {
    return side && side->source != nullptr &&
           (side->source->address() != nullptr || side->source->strided() != nullptr);
  };
  return is_in_memory(pair.actual) && is_in_memory(pair.expected) && !pair.bound &&
         !pair.baseline && !pair.mask && !pair.expects_baseline &&
         (!pair.options || AllowsVerdictOnly(*pair.options));
}

// Returns null unless a verdict alone can pass the pair. `key` is the serialized options. For a
// small pair, checking those would take longer than the elements, so each thread keeps its latest
// plans.
std::shared_ptr<const PairPlan> VerdictPlan(const v1::Options& options, std::string key,
                                            const DensePair& pair) {
  constexpr size_t kMostPlans = 64;
  thread_local std::map<std::string, std::shared_ptr<const PairPlan>> plans;
  key += {static_cast<char>(pair.actual_type), static_cast<char>(pair.expected_type)};
  if (const auto known = plans.find(key); known != plans.end()) return known->second;
  const absl::StatusOr<CheckedOptions> checked = CheckOptions(options);
  if (!checked.ok() || !AllowsVerdictOnly(options)) return nullptr;
  absl::StatusOr<PairPlan> plan = MakePlan(*checked, {{pair.actual_type, pair.expected_type}});
  if (!plan.ok() || (plan->in_force.check_dtype() && !HaveSameType(plan->plan.types)))
    return nullptr;
  if (plans.size() == kMostPlans) plans.clear();
  return plans[std::move(key)] = std::make_shared<const PairPlan>(*std::move(plan));
}

size_t GroupCount(size_t pairs) { return (pairs + kGroupPairs - 1) / kGroupPairs; }

template <class Pair>
std::span<const Pair> Part(std::span<const Pair> pairs, size_t first, size_t most) {
  return pairs.subspan(first, std::min(most, pairs.size() - first));
}

class LocalClient final : public Client {
 public:
  explicit LocalClient(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  bool SurelyPasses(std::span<const TensorPair> pairs, const v1::Options& options,
                    const Progress& progress) override {
    if (pairs.empty() || !AllowsVerdictOnly(options) ||
        !std::ranges::all_of(pairs, SuitsVerdictOnly))
      return false;
    const DefaultArithmetic arithmetic;
    const absl::StatusOr<CheckedOptions> checked = CheckOptions(options);
    std::deque<TensorPair> changed;
    Results faulty(Results::Storage::kInMemory);
    if (!checked.ok() || !WaitForTensors(pairs).ok()) return false;
    const std::vector<Job> jobs = MakeJobs(pairs, changed, faulty);
    const Advance advance = MakeAdvance(pairs, progress);
    VerdictRun run(*backend_, [&](const Batch& batch) { advance(batch.elements); });
    OperandOpener opener({});
    const auto add = [&](const Job& job) {
      v1::Summary summary;
      auto pair = std::make_shared<OpenPair>(std::make_shared<const v1::Pair>(job.Header()),
                                             job.Sources(), opener, *checked, summary);
      return summary.verdict() == v1::VERDICT_UNSPECIFIED && run.Add(std::move(pair));
    };
    return jobs.size() == pairs.size() && std::ranges::all_of(jobs, add) && run.Finish();
  }

  bool SurelyPasses(std::span<const DensePair> pairs, const v1::Options& options) override {
    if (pairs.empty() || !IsForGroups()) return false;
    const std::string key = options.SerializeAsString();
    std::atomic<bool> all_pass = true;
    backend_->ForEach(GroupCount(pairs.size()), [&](size_t group) {
      VerdictRun run(*backend_);
      const auto add = [&](const DensePair& pair) {
        if (!all_pass || pair.count <= 0 || pair.actual == nullptr || pair.expected == nullptr)
          return false;
        std::shared_ptr<const PairPlan> plan = VerdictPlan(options, key, pair);
        return plan != nullptr &&
               run.Add(std::move(plan), {nullptr, 0, pair.count, {pair.actual, pair.expected}});
      };
      if (!std::ranges::all_of(Part(pairs, group * kGroupPairs, kGroupPairs), add) || !run.Finish())
        all_pass = false;
    });
    return all_pass;
  }

 protected:
  absl::Status Run(std::span<const Job> jobs, const v1::Options& options, const Advance& advance,
                   Results& results) override {
    const bool in_groups = jobs.size() > kGroupPairs && IsForGroups() &&
                           std::ranges::all_of(jobs, IsSmallAndInHostMemory);
    TENSORCMP_RETURN_IF_ERROR(in_groups ? RunInGroups(jobs, options, advance, results)
                                        : RunTogether(jobs, options, advance, results));
    results.AddDevice(backend_->description());
    return absl::OkStatus();
  }

 private:
  // A GPU is better off with many pairs in one launch.
  bool IsForGroups() const { return backend_->NameFor({}) == "cpu"; }

  absl::Status RunTogether(std::span<const Job> jobs, const v1::Options& options,
                           const Advance& advance, Results& results) {
    size_t answered = 0;
    const auto respond = [&](v1::CompareStreamResponse response) {
      if (response.has_mismatch_batch()) {
        jobs[answered].AddMismatches(
            std::move(*response.mutable_mismatch_batch()->mutable_mismatches()), results);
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

  std::shared_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend) {
  return std::make_unique<LocalClient>(std::move(backend));
}

}  // namespace tensorcmp
