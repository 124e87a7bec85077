#include "client/cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "client/cli/progress.h"

namespace tensorcmp {
namespace {

absl::Status FirstError(const ReportView& report) {
  std::string first;
  int64_t errors = 0;
  report.ForEach([&](size_t, const v1::Summary& summary) {
    if (summary.has_error() && errors++ == 0) first = summary.error().message();
  });
  if (errors == 0) return absl::UnknownError("the report has no verdict");
  return Invalid(first, errors > 1 ? absl::StrCat(" (and ", errors - 1, " more)") : "");
}

}  // namespace

absl::Status PrintText(std::string_view text) {
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write the report");
}

bool OutputFlags::wants_diagnoses() const {
  return format->wants_diagnoses ||
         std::ranges::any_of(files, [](const auto& file) { return file.format->wants_diagnoses; });
}

TextStyle TerminalStyle() {
  const char* no_colour = std::getenv("NO_COLOR");
  return {IsCapableTerminal(STDOUT_FILENO) && (no_colour == nullptr || *no_colour == '\0')};
}

absl::StatusOr<ExitStatus> OutputReport(const ReportView& report, const OutputFlags& flags,
                                        std::string_view text) {
  // The files come first, since a closed pipe ends the process.
  std::optional<SelectedView> selected;
  const ReportView& shown =
      flags.selection.is_everything() ? report : selected.emplace(report, flags.selection);
  const absl::Status saved = SaveToReportFiles(shown);
  if (text.empty()) {
    const auto print = [](std::string_view piece) { std::cout << piece; };
    TENSORCMP_RETURN_IF_ERROR(flags.format->Write(shown, TerminalStyle(), print));
  }
  TENSORCMP_RETURN_IF_ERROR(PrintText(text));
  std::cerr << NoteLines(report.head());
  if (selected && flags.format->is_always_whole) {
    std::cerr << "note: the format " << flags.format->name
              << " always has every tensor, in order\n";
  }
  TENSORCMP_RETURN_IF_ERROR(saved);
  if (report.head().verdict() == v1::VERDICT_PASS) return kPassed;
  if (report.head().verdict() == v1::VERDICT_FAIL) return kFailed;
  return FirstError(report);
}

}  // namespace tensorcmp
