// Joins the reports of a job's shards into the one that a single run would have given, and those
// of several jobs into one.
#pragma once

#include <map>

#include "client/lib/results.h"

namespace tensorcmp {

struct MergeOptions {
  // These are the jobs that must be there, and no others. A job is named by its label `job`, or
  // else, if it has no shards, by its report's file.
  std::vector<std::string> jobs;
  std::vector<std::string> require;  // These gates judge the merged total.
  // Takes shards whose files differ in size or time, as each worker's own copies do.
  bool allow_copies = false;
};

class Merger {
 public:
  // `path` names the report in errors.
  absl::Status Add(const std::string& path, const ReportView& report);
  absl::Status AddFile(const std::string& path);
  // Fills the empty `results`. A missing, repeated or foreign shard or job is an error.
  absl::Status Finish(const MergeOptions& options, Results& results);

 private:
  struct Part {
    std::string path;
    Report head;         // It has no summaries and no files.
    size_t first, size;  // These locate its summaries in `all_`.
  };
  using Parts = std::vector<Part>;

  absl::Status CheckJobs(const MergeOptions& options) const;
  // Returns the places in `all_` of the job's summaries, in the job's order.
  absl::StatusOr<std::vector<size_t>> OrderOf(Parts& parts, const MergeOptions& options) const;
  absl::Status Append(const std::string& job, Parts& parts, const MergeOptions& options,
                      Results& results, Report& head) const;

  Results all_{Results::Storage::kOnDisk};
  std::map<std::string, Parts> jobs_;    // Shards with no label have the name "".
  std::vector<std::string> unfinished_;  // These say why a report has no results.
  std::set<std::string> known_files_;
  google::protobuf::RepeatedPtrField<v1::InputFile> files_;
};

}  // namespace tensorcmp
