// These commands work on saved reports: show, merge and diff.
#include <filesystem>
#include <iostream>

#include "client/cli/commands.h"
#include "client/formats/name_map.h"
#include "client/formats/readers.h"
#include "client/report/json_reader.h"
#include "client/report/phrases.h"

namespace tensorcmp {
namespace {

// A folder stands for its JSON files.
absl::StatusOr<std::vector<std::string>> ReportPaths(std::span<const std::string> arguments) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) {
    std::error_code error;
    if (!fs::is_directory(argument, error)) {
      paths.push_back(argument);
      continue;
    }
    std::vector<std::string> inside;
    for (fs::directory_iterator entry(argument, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (IsJson(name) && !name.starts_with('.')) inside.push_back(entry->path());
    }
    if (error) return Invalid(argument, ": ", error.message());
    if (inside.empty()) return Invalid(argument, ": it holds no JSON reports");
    std::ranges::sort(inside, NaturalLess);
    paths.insert(paths.end(), inside.begin(), inside.end());
  }
  return paths;
}

}  // namespace

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.output.files, {&command.path, 1}));
  Results results(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(ReadReportFile(command.path, results));
  if (command.output.is_text()) {
    for (const std::string& line : ProvenanceTexts(results.head())) std::cerr << line << '\n';
  }
  return OutputReport(results, command.output);
}

absl::StatusOr<ExitStatus> RunMerge(const MergeCommand& command) {
  const absl::StatusOr<std::vector<std::string>> paths = ReportPaths(command.paths);
  std::vector<std::string> inputs = paths.value_or(command.paths);
  if (command.job_list) inputs.push_back(*command.job_list);
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.output.files, inputs));
  TENSORCMP_RETURN_IF_ERROR(paths.status());
  MergeOptions options = command.options;
  if (command.job_list) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::vector<std::string> listed,
                               ReadNameList(*command.job_list));
    options.jobs.insert(options.jobs.end(), listed.begin(), listed.end());
  }
  Merger merger;
  for (const std::string& path : *paths) TENSORCMP_RETURN_IF_ERROR(merger.AddFile(path));
  Results results(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(merger.Finish(options, results));
  return OutputReport(results, command.output);
}

absl::StatusOr<ExitStatus> RunDiff(const DiffCommand& command) {
  Results before(Results::Storage::kOnDisk), after(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(ReadReportFile(command.old_path, before));
  TENSORCMP_RETURN_IF_ERROR(ReadReportFile(command.new_path, after));
  TENSORCMP_ASSIGN_OR_RETURN(const v1::Diff diff, DiffReports(before, after, command.drift));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, command.format->write(diff, TerminalStyle()));
  TENSORCMP_RETURN_IF_ERROR(PrintText(text));
  return diff.regressed() ? kFailed : kPassed;
}

}  // namespace tensorcmp
