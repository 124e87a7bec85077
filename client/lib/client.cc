#include "client/lib/client.h"

#include <chrono>
#include <deque>

#include "base/arithmetic.h"
#include "client/lib/job.h"
#include "core/options/options.h"

namespace tensorcmp {

absl::StatusOr<Report> Client::Compare(std::span<const TensorPair> pairs,
                                       const v1::Options& options, const Progress& progress) {
  Results results(Results::Storage::kInMemory);
  TENSORCMP_RETURN_IF_ERROR(CompareInto(results, pairs, options, progress));
  return std::move(results.mutable_head());
}

absl::Status Client::CompareInto(Results& results, std::span<const TensorPair> pairs,
                                 const v1::Options& options, const Progress& progress) {
  const auto start = std::chrono::steady_clock::now();
  const DefaultArithmetic arithmetic;
  if (pairs.empty()) return Invalid("there are no tensors to compare");

  TENSORCMP_RETURN_IF_ERROR(WaitForTensors(pairs));
  const Advance advance = MakeAdvance(pairs, progress);
  TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
  std::deque<TensorPair> changed;
  const std::vector<Job> jobs = MakeJobs(pairs, changed, results);
  if (!jobs.empty()) TENSORCMP_RETURN_IF_ERROR(Run(jobs, options, advance, results));
  results.Conclude(checked.total_gates);
  results.set_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return results.status();
}

}  // namespace tensorcmp
