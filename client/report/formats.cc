#include "base/arithmetic.h"
#include "client/report/writers.h"

namespace tensorcmp {
namespace {

constexpr ReportFormat kText{"text", WriteText}, kCsv{"csv", WriteCsv};
constexpr ReportFormat kJson{.name = "json", .write = WriteJson, .is_always_whole = true};
constexpr ReportFormat kJunit{.name = "junit", .write = WriteJunit, .is_always_whole = true};
constexpr ReportFormat kHtml{.name = "html", .write = WriteHtml, .wants_diagnoses = true};

// For a report in memory, only the JSON format can fail.
absl::StatusOr<std::string> Render(const ReportFormat& format, const Report& report,
                                   TextStyle style = {}) {
  std::string text;
  TENSORCMP_RETURN_IF_ERROR(
      format.Write(WholeReportView(report), style, [&](std::string_view piece) { text += piece; }));
  return text;
}

}  // namespace

std::span<const ReportFormat> ReportFormats() {
  static constexpr std::array kFormats = {kText, kJson, kJunit, kCsv, kHtml};
  return kFormats;
}

absl::Status ReportFormat::Write(const ReportView& report, TextStyle style, TextSink out) const {
  const DefaultArithmetic arithmetic;
  TENSORCMP_RETURN_IF_ERROR(write(is_always_whole ? report.whole() : report, style, out));
  return report.status();
}

std::string TextReport(const Report& report, TextStyle style) {
  return *Render(kText, report, style);
}
absl::StatusOr<std::string> JsonReport(const Report& report) { return Render(kJson, report); }
std::string JunitReport(const Report& report) { return *Render(kJunit, report); }
std::string CsvReport(const Report& report) { return *Render(kCsv, report); }
std::string HtmlReport(const Report& report) { return *Render(kHtml, report); }

}  // namespace tensorcmp
