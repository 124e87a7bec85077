#include "client/cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/progress.h"
#include "client/formats/content.h"
#include "client/report/json_reader.h"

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

absl::Status ReadReport(const std::string& path, Results& results) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  ContentStream stream(content);
  const absl::Status status = ReadJsonReport(stream, results);
  return stream.status().ok() ? status : stream.status();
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
  const absl::Status saved = SaveToReportFiles(report);
  if (text.empty()) {
    const auto print = [](std::string_view piece) { std::cout << piece; };
    TENSORCMP_RETURN_IF_ERROR(flags.format->Write(report, TerminalStyle(), print));
  }
  TENSORCMP_RETURN_IF_ERROR(PrintText(text));
  std::cerr << NoteLines(report.head());
  TENSORCMP_RETURN_IF_ERROR(saved);
  if (report.head().verdict() == v1::VERDICT_PASS) return kPassed;
  if (report.head().verdict() == v1::VERDICT_FAIL) return kFailed;
  return FirstError(report);
}

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.output.files, {&command.path, 1}));
  Results results(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(Within(command.path, ReadReport(command.path, results)));
  return OutputReport(results, command.output);
}

}  // namespace tensorcmp
