#include "client/cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "client/cli/progress.h"
#include "client/formats/content.h"
#include "core/sources/file.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

absl::Status FirstError(const Report& report) {
  const auto& summaries = report.summaries();
  const auto first = std::ranges::find_if(summaries, &v1::Summary::has_error);
  if (first == summaries.end()) return absl::UnknownError("the report has no verdict");
  const int64_t others = std::ranges::count_if(summaries, &v1::Summary::has_error) - 1;
  return Invalid(first->error().message(),
                 others > 0 ? absl::StrCat(" (and ", others, " more)") : "");
}

absl::StatusOr<Report> ReadReport(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, content.Read(0, content.size()));
  return ParseJsonReport(AsText(bytes, content.size()));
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

absl::StatusOr<ExitStatus> Deliver(const Report& report, const OutputFlags& flags,
                                   std::string text) {
  // The files come first, since a closed pipe ends the process.
  const absl::Status saved = SaveToReportFiles(report);
  if (text.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(text, flags.format->render(report, TerminalStyle()));
  }
  TENSORCMP_RETURN_IF_ERROR(PrintText(text));
  std::cerr << NoteLines(report);
  TENSORCMP_RETURN_IF_ERROR(saved);
  if (report.verdict() == v1::VERDICT_PASS) return kPassed;
  if (report.verdict() == v1::VERDICT_FAIL) return kFailed;
  return FirstError(report);
}

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.output.files, {&command.path, 1}));
  const absl::StatusOr<Report> report = ReadReport(command.path);
  if (!report.ok()) return Within(command.path, report.status());
  return Deliver(*report, command.output);
}

}  // namespace tensorcmp
