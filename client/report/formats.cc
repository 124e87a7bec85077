#include "client/report/report.h"

namespace tensorcmp {

std::span<const ReportFormat> ReportFormats() {
  using Text = absl::StatusOr<std::string>;
  static constexpr auto kFormats = std::to_array<ReportFormat>({
      {"text",
       [](const Report& report, TextStyle style) { return Text(TextReport(report, style)); }},
      {"json", [](const Report& report, TextStyle) { return JsonReport(report); }},
      {"junit", [](const Report& report, TextStyle) { return Text(JunitReport(report)); }},
      {"csv", [](const Report& report, TextStyle) { return Text(CsvReport(report)); }},
      {"html", [](const Report& report, TextStyle) { return Text(HtmlReport(report)); }, true},
  });
  return kFormats;
}

}  // namespace tensorcmp
