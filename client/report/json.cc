#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/strip.h"
#include "client/report/report.h"
#include "core/wire_check.h"
#include "kernels/arithmetic.h"

namespace tensorcmp {

absl::StatusOr<std::string> JsonReport(const Report& report) {
  const DefaultArithmetic arithmetic;
  std::string json;
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  TENSORCMP_RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(report, &json, options));
  return json;
}

absl::StatusOr<Report> ParseJsonReport(std::string_view json) {
  const DefaultArithmetic arithmetic;
  json = absl::StripPrefix(json, "\xEF\xBB\xBF");
  if (json.find('\0') != std::string_view::npos) {
    return Invalid("it has zero bytes, so it is binary or UTF-16; a report is JSON in UTF-8");
  }
  Report report;
  TENSORCMP_RETURN_IF_ERROR(Within(
      "it is no JSON report",
      google::protobuf::util::JsonStringToMessage(json, &report, {.ignore_unknown_fields = true})));
  if (report.format_version() < 1) {
    return Invalid(
        "it has no formatVersion, so it is no report of tensorcmp compare --format json");
  }
  if (report.format_version() > kReportFormatVersion) {
    return Invalid("its format version is ", report.format_version(),
                   ", and this tensorcmp reads up to ", kReportFormatVersion, "; use a newer one");
  }
  report.Clear();
  absl::Status known = google::protobuf::util::JsonStringToMessage(json, &report);
  known.Update(CheckAllKnown(report));
  TENSORCMP_RETURN_IF_ERROR(Within("it is damaged, or from a newer tensorcmp", known));

  const auto is_covered = [&](const v1::Summary& summary) {
    return summary.verdict() != v1::VERDICT_UNSPECIFIED && summary.verdict() <= report.verdict();
  };
  const bool gates_hold = std::ranges::all_of(report.total().gates(), &v1::GateResult::passed);
  if (report.summaries().empty() || !std::ranges::all_of(report.summaries(), is_covered) ||
      (report.verdict() == v1::VERDICT_PASS && !gates_hold)) {
    return Invalid("it has no summaries, or its verdict does not follow from them");
  }
  return report;
}

}  // namespace tensorcmp
