// Flags such as --json name report files. However a run ends, they never keep an earlier verdict:
// claiming a file writes a report into it which says that the run has not finished.
#pragma once

#include <span>
#include <string>

#include "client/report/report.h"

namespace tensorcmp {

struct ReportFile {
  std::string path;
  const ReportFormat* format;
};

// Runs before the flags are parsed, when the inputs are not yet known. It therefore claims only
// files that do not exist or hold one of our reports, and that no other argument names.
// With `reads_folders`, naming a folder names the reports in it.
void ClaimReportFilesEarly(std::span<const std::string> arguments, bool reads_folders);

bool IsReportFile(const std::string& path, std::span<const ReportFile> files);

// Fails if two of the files are the same, or if one is among `inputs`.
absl::Status ClaimReportFiles(std::span<const ReportFile> files,
                              std::span<const std::string> inputs);

// Writes the report to the claimed files, and releases them.
absl::Status SaveToReportFiles(const ReportView& report);

// Returns a report that only says why the comparison has no result.
Report FailureReport(const absl::Status& failure);

}  // namespace tensorcmp
