#include "client/cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "client/cli/progress.h"
#include "client/formats/content.h"
#include "core/sources/file.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

absl::Status Save(const Report& report, const OutputFlags& flags) {
  absl::Status status;
  for (const auto& [path, format] : flags.files) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string text, format->render(report, {}));
    if (std::error_code ignored; fs::path(path).has_parent_path()) {
      fs::create_directories(fs::path(path).parent_path(), ignored);
    }
    std::ofstream file(path, std::ios::binary);
    if (!(file << text << std::flush)) status.Update(Within("cannot write " + path, LastError()));
  }
  return status;
}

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

absl::Status CheckOverwritesNothing(const OutputFlags& flags, std::span<const std::string> inputs) {
  std::error_code ignored;
  std::vector<fs::path> earlier;
  for (const auto& [path, format] : flags.files) {
    const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    const auto is_same = [&](const std::string& input) {
      return fs::equivalent(path, input, ignored);
    };
    if (std::ranges::count(earlier, whole) > 0 || std::ranges::any_of(inputs, is_same)) {
      return Invalid("--", format->name, " would overwrite ", path,
                     ", which is an input or another report");
    }
    earlier.push_back(whole);
  }
  return absl::OkStatus();
}

absl::Status PrintText(std::string_view text) {
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write the report");
}

bool OutputFlags::wants_diagnoses() const {
  return format->wants_diagnoses ||
         std::ranges::any_of(files, [](const auto& file) { return file.second->wants_diagnoses; });
}

TextStyle TerminalStyle() {
  const char* no_colour = std::getenv("NO_COLOR");
  return {IsCapableTerminal(STDOUT_FILENO) && (no_colour == nullptr || *no_colour == '\0')};
}

absl::StatusOr<ExitStatus> Deliver(const Report& report, const OutputFlags& flags,
                                   std::string text) {
  // The files come first, since a closed pipe ends the process.
  const absl::Status saved = Save(report, flags);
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

Report FailureReport(const absl::Status& failure) {
  Report report;
  v1::Summary& summary = *report.add_summaries();
  summary.set_name("comparison");
  summary.set_verdict(v1::VERDICT_ERROR);
  summary.mutable_error()->set_code(failure.raw_code());
  summary.mutable_error()->set_message(Printable(failure.message()));
  Conclude({}, report);
  return report;
}

void SaveFailure(const absl::Status& failure, const OutputFlags& flags) {
  Save(FailureReport(failure), flags).IgnoreError();  // The failure is what the user must hear of.
}

absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(CheckOverwritesNothing(command.output, {&command.path, 1}));
  const absl::StatusOr<Report> report = ReadReport(command.path);
  if (report.ok()) return Deliver(*report, command.output);
  absl::Status failure = Within(command.path, report.status());
  SaveFailure(failure, command.output);
  return failure;
}

}  // namespace tensorcmp
