// These functions print and save a report, for compare, fuzz, merge and show.
#pragma once

#include <string_view>
#include <vector>

#include "client/cli/report_files.h"
#include "client/report/selection.h"

namespace tensorcmp {

enum ExitStatus : uint8_t { kPassed = 0, kFailed = 1, kCouldNotCompare = 2 };

struct OutputFlags {
  const ReportFormat* format = ReportFormats().data();
  std::vector<ReportFile> files;
  Selection selection;

  bool is_text() const { return format == ReportFormats().data(); }
  bool wants_diagnoses() const;
};

absl::Status PrintText(std::string_view text);
TextStyle TerminalStyle();

// Saves the report to the files, which must have been claimed, and prints it, or `text` in its
// place if that is not empty. An error means kCouldNotCompare.
absl::StatusOr<ExitStatus> OutputReport(const ReportView& report, const OutputFlags& flags,
                                        std::string_view text = {});

}  // namespace tensorcmp
