// The files that --json and its like name. However a run ends, they never keep an earlier verdict:
// from the moment that they are claimed, they say that the run has not finished.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/report/report.h"

namespace tensorcmp {

struct ReportFile {
  std::string path;
  const ReportFormat* format;
};

// Before the flags are parsed, it is not known what the inputs are. So this claims only the files
// that do not exist or hold one of our reports, and that no other argument names.
void ClaimReportFilesEarly(std::span<const std::string> arguments);

bool IsAmong(const std::string& path, std::span<const ReportFile> files);

// Fails if one of the files is another of them, or one of `inputs`.
absl::Status ClaimReportFiles(std::span<const ReportFile> files,
                              std::span<const std::string> inputs);

// Gives the report to the claimed files, and lets go of them.
absl::Status SaveToReportFiles(const ReportView& report);

// A report that only says why there is none.
Report FailureReport(const absl::Status& failure);

}  // namespace tensorcmp
