// formats.cc lists these writers, and runs them under DefaultArithmetic.
#pragma once

#include "client/report/report.h"
#include "core/limits.h"

namespace tensorcmp {

absl::Status WriteText(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteJson(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteJunit(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteCsv(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteHtml(const ReportView& report, TextStyle style, TextSink out);

// Writes the part of the text report for `summary`, which is at `index`: one line for a pass, or
// else why it failed or could not be compared. The text ends with a newline.
void WriteDetails(const ReportView& report, size_t index, const v1::Summary& summary,
                  TextStyle style, TextSink out, int64_t most_listed = kMaxListedPerPair);

}  // namespace tensorcmp
