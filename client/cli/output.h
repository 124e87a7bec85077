// Prints and saves a report, for `tensorcmp compare` and `tensorcmp show`.
#pragma once

#include <string>
#include <vector>

#include "client/cli/report_files.h"

namespace tensorcmp {

enum ExitStatus : uint8_t { kPassed = 0, kFailed = 1, kCouldNotCompare = 2 };

struct OutputFlags {
  const ReportFormat* format = ReportFormats().data();
  std::vector<ReportFile> files;

  bool wants_diagnoses() const;
};

absl::Status PrintText(std::string_view text);

TextStyle TerminalStyle();

// The files have been claimed. It prints `text` in the report's place, unless it is empty. An error
// is the reason for exit status 2.
absl::StatusOr<ExitStatus> Deliver(const ReportView& report, const OutputFlags& flags,
                                   std::string_view text = {});

struct ShowCommand {
  std::string path;
  OutputFlags output;
};

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command);

}  // namespace tensorcmp
