// Runs a comparison, or one shard of it, and records in the report when, where and on what.
#pragma once

#include <chrono>

#include "client/lib/client.h"
#include "client/lib/policy.h"
#include "client/lib/shard.h"

namespace tensorcmp {

// Adds a label, unless the run has its key already.
absl::Status AddLabel(std::string_view key, std::string_view value, v1::Run& run);
// Returns "" if the run has no such label.
std::string LabelOf(const v1::Run& run, std::string_view key);

void NotePolicy(const Policy& policy, v1::Run& run);

// Describes the regular file at `path` as it is now, with an empty role.
absl::StatusOr<v1::InputFile> DescribeFile(const std::string& path);

class RecordedRun {
 public:
  // The run starts now. `given` has what only the caller knows, such as the labels.
  explicit RecordedRun(v1::Run given = {}) : run_(std::move(given)) {}

  // It ignores a path that is no regular file. A file `is_in_plan` if PlanSha256 covers its
  // content, so that workers may have copies of it.
  void AddFile(std::string_view role, const std::string& path, bool is_in_plan);

  // Works like Client::CompareInto, and adds the pairing's notes. A shard reorders the pairs. Call
  // it once.
  absl::Status Compare(Client& client, Pairing& pairing, const v1::Options& options,
                       std::optional<ShardChoice> shard, Results& results,
                       const Progress& progress);

 private:
  absl::Status CompareShard(Client& client, std::vector<TensorPair>& pairs,
                            const v1::Options& options, ShardChoice shard, Results& results,
                            const Progress& progress);

  v1::Run run_;
  google::protobuf::RepeatedPtrField<v1::InputFile> files_;
  std::string file_stamps_;  // These are the sizes and times of the files that are not in the plan.
  const std::chrono::system_clock::time_point start_time_ = std::chrono::system_clock::now();
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tensorcmp
