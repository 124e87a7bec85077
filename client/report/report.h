// The forms that a report is printed in.
#pragma once

#include <span>
#include <string>

#include "client/lib/results.h"

namespace tensorcmp {

struct TextStyle {
  bool colour = false;
};

// For people. A lone pass is one line; several tensors give a table, the failures and the total.
std::string TextReport(const Report& report, TextStyle style = {});

// A line for each of the report's notes, which TextReport leaves out.
std::string NoteLines(const Report& report);

// Protobuf's JSON mapping: what grpcurl prints for Compare.
absl::StatusOr<std::string> JsonReport(const Report& report);
// Reads that again. It refuses a report that is newer than this version, or not whole.
absl::StatusOr<Report> ParseJsonReport(std::string_view json);

// A test case for each tensor, and one for each gate on the total.
std::string JunitReport(const Report& report);

// A row for each tensor and one for the total, with a column for each figure.
std::string CsvReport(const Report& report);

// One page that needs no network: a table, a chart, and the worst tensors' details.
std::string HtmlReport(const Report& report);

// Takes a report's text, a piece at a time. No piece splits a character.
using TextSink = absl::FunctionRef<void(std::string_view)>;

// The same forms, written in little memory.
struct ReportFormat {
  // After an error, the text is not the whole report.
  absl::Status Write(const ReportView& report, TextStyle style, TextSink out) const;

  std::string_view name;
  absl::Status (*write)(const ReportView& report, TextStyle style, TextSink out);
  bool wants_diagnoses = false;
};

// Text comes first.
std::span<const ReportFormat> ReportFormats();

}  // namespace tensorcmp
