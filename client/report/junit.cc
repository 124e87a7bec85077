// Test runners and CI systems read the JUnit XML report.
#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "client/report/phrases.h"
#include "client/report/writers.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// `text` must already be printable. XML cannot hold U+FFFE and U+FFFF in any form.
std::string EscapeXml(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"},
                                    {"<", "&lt;"},
                                    {">", "&gt;"},
                                    {"\"", "&quot;"},
                                    {"\uFFFE", "\\ufffe"},
                                    {"\uFFFF", "\\uffff"}});
}

struct TestCase {
  std::string_view group;
  std::string name;
  v1::Verdict verdict;
  double seconds;
  std::string message;
};

std::string TimeAttribute(double seconds) { return absl::StrFormat("time=\"%.6f\"", seconds); }

void WriteCase(const TestCase& test, absl::FunctionRef<void(TextSink)> write_details,
               TextSink out) {
  const bool passed = test.verdict == v1::VERDICT_PASS;
  const char* tag = passed ? "system-out" : test.verdict == v1::VERDICT_FAIL ? "failure" : "error";
  out(StrCat("    <testcase classname=\"", test.group, "\" name=\"", EscapeXml(test.name), "\" ",
             TimeAttribute(test.seconds), ">\n      <", tag,
             passed ? "" : StrCat(" message=\"", EscapeXml(test.message), "\""), ">"));
  write_details([&](std::string_view text) { out(EscapeXml(text)); });
  out(StrCat("</", tag, ">\n    </testcase>\n"));
}

std::string Causes(const v1::Summary& summary) {
  if (summary.has_error()) return Printable(summary.error().message());
  Phrases causes = Remarks(summary);
  if (summary.mismatch_count() > 0) {
    causes.insert(causes.begin(), MismatchText(summary) + " mismatch");
  }
  return absl::StrJoin(causes, ", ");
}

// Tensors are compared together, so each is given a share of the run's time by this weight.
double TimeWeight(const v1::Summary& summary) {
  return 1 + std::max(0.0, static_cast<double>(summary.element_count()));
}

v1::Verdict VerdictOf(const v1::GateResult& gate) {
  return gate.passed() ? v1::VERDICT_PASS : v1::VERDICT_FAIL;
}

}  // namespace

absl::Status WriteJunit(const ReportView& report, TextStyle /*style*/, TextSink out) {
  const auto& gates = report.head().total().gates();
  std::map<v1::Verdict, int64_t> counts;
  double weight = 0;
  report.ForEach([&](size_t, const v1::Summary& summary) {
    ++counts[summary.verdict()];
    weight += TimeWeight(summary);
  });
  for (const v1::GateResult& gate : gates) ++counts[VerdictOf(gate)];
  const std::string suite =
      StrCat("name=\"tensorcmp\" tests=\"", report.size() + gates.size(), "\" failures=\"",
             counts[v1::VERDICT_FAIL], "\" errors=\"", counts[v1::VERDICT_ERROR], "\" ",
             TimeAttribute(report.seconds()));
  out(StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", suite, ">\n  <testsuite ",
             suite, ">\n"));
  report.ForEach([&](size_t index, const v1::Summary& summary) {
    WriteCase(
        {"tensorcmp", NameText(summary), summary.verdict(),
         report.seconds() * TimeWeight(summary) / weight, Causes(summary)},
        [&](TextSink details) { WriteDetails(report, index, summary, {}, details); }, out);
  });
  for (const v1::GateResult& gate : gates) {
    WriteCase(
        {"tensorcmp.total", Printable(gate.gate()), VerdictOf(gate), 0, GateText(gate)},
        [&](TextSink details) { details(GateText(gate)); }, out);
  }
  if (!report.head().notes().empty()) {
    out(StrCat("    <system-err>", EscapeXml(NoteLines(report.head())), "</system-err>\n"));
  }
  out("  </testsuite>\n</testsuites>\n");
  return absl::OkStatus();
}

}  // namespace tensorcmp
