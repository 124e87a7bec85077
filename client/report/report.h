// A report can be printed in any of these formats.
#pragma once

#include <span>
#include <string>

#include "client/lib/results.h"

namespace tensorcmp {

struct TextStyle {
  bool colour = false;
};

// A lone pass is one line. Several tensors give a table, the failures and the total.
std::string TextReport(const Report& report, TextStyle style = {});

// Returns a line for each of the report's notes, which TextReport leaves out.
std::string NoteLines(const Report& report);

// Uses protobuf's JSON mapping, which is what grpcurl prints for Compare.
absl::StatusOr<std::string> JsonReport(const Report& report);
// Reads JsonReport's output. Refuses a report that is incomplete or newer than this version.
absl::StatusOr<Report> ParseJsonReport(std::string_view json);

// Writes a test case for each tensor, and one for each gate on the total.
std::string JunitReport(const Report& report);

// Writes a row for each tensor and one for the total, with a column for each figure.
std::string CsvReport(const Report& report);

// Writes one page that needs no network, with a table, a chart and the worst tensors' details.
std::string HtmlReport(const Report& report);

// Takes a report's text, a piece at a time. No piece splits a character.
using TextSink = absl::FunctionRef<void(std::string_view)>;

// Streams one of the formats above, in little memory.
struct ReportFormat {
  // After an error, the text is incomplete.
  absl::Status Write(const ReportView& report, TextStyle style, TextSink out) const;

  std::string_view name;
  absl::Status (*write)(const ReportView& report, TextStyle style, TextSink out);
  bool wants_diagnoses = false;
  // Programs take their verdicts from such a format, so it gets the whole of a partial view.
  bool is_always_whole = false;
};

// The text format comes first.
std::span<const ReportFormat> ReportFormats();

}  // namespace tensorcmp
