// Prints and saves a report, for `tensorcmp compare` and `tensorcmp show`.
#pragma once

#include <string>
#include <vector>

#include "client/report/report.h"

namespace tensorcmp {

enum ExitStatus : uint8_t { kPassed = 0, kFailed = 1, kCouldNotCompare = 2 };

struct OutputFlags {
  const ReportFormat* format = ReportFormats().data();
  std::vector<std::pair<std::string, const ReportFormat*>> files;  // By path.

  bool wants_diagnoses() const;
};

// Fails if one of the files is another of them, or one of `inputs`.
absl::Status CheckOverwritesNothing(const OutputFlags& flags, std::span<const std::string> inputs);

absl::Status PrintText(std::string_view text);

TextStyle TerminalStyle();

// Prints `text` in the report's place, unless it is empty. An error is the reason for exit
// status 2.
absl::StatusOr<ExitStatus> Deliver(const Report& report, const OutputFlags& flags,
                                   std::string text = "");

// A report that only says why there is none.
Report FailureReport(const absl::Status& failure);

// Where there is no report, the files get one that says why. An earlier run's must not stay there.
void SaveFailure(const absl::Status& failure, const OutputFlags& flags);

struct ShowCommand {
  std::string path;
  OutputFlags output;
};

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command);

}  // namespace tensorcmp
