#include "client/lib/client.h"

#include <chrono>
#include <deque>

#include "base/arithmetic.h"
#include "base/text.h"
#include "client/lib/job.h"
#include "client/lib/rearrange.h"
#include "core/options/options.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {
namespace {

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

// Answers the pairs that have a fault and returns the rest. Modified copies are kept in `changed`.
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

}  // namespace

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
