// The writers that formats.cc lists. They run under the default arithmetic.
#pragma once

#include "client/report/report.h"

namespace tensorcmp {

absl::Status WriteText(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteJson(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteJunit(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteCsv(const ReportView& report, TextStyle style, TextSink out);
absl::Status WriteHtml(const ReportView& report, TextStyle style, TextSink out);

}  // namespace tensorcmp
