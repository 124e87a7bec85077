// The XML that test runners and CI systems read.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/report/details.h"
#include "client/report/phrases.h"
#include "core/text.h"
#include "kernels/arithmetic.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// For text that is printable. XML cannot hold the last two characters in any form.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"},
                                    {"<", "&lt;"},
                                    {">", "&gt;"},
                                    {"\"", "&quot;"},
                                    {"\uFFFE", "\\ufffe"},
                                    {"\uFFFF", "\\uffff"}});
}

std::string TestCase(std::string_view group, std::string_view name, v1::Verdict verdict,
                     std::string_view message, std::string_view details) {
  const char* tag = verdict == v1::VERDICT_PASS   ? "system-out"
                    : verdict == v1::VERDICT_FAIL ? "failure"
                                                  : "error";
  const std::string attribute =
      verdict == v1::VERDICT_PASS ? "" : StrCat(" message=\"", Escaped(message), "\"");
  return StrCat("    <testcase classname=\"", group, "\" name=\"", Escaped(name), "\">\n      <",
                tag, attribute, ">", Escaped(details), "</", tag, ">\n    </testcase>\n");
}

}  // namespace

std::string JunitReport(const Report& report) {
  const DefaultArithmetic arithmetic;
  std::string cases;
  std::vector<v1::Verdict> verdicts;
  for (const v1::Summary& summary : report.summaries()) {
    Phrases causes = Remarks(summary);
    if (summary.mismatch_count() > 0) {
      causes.insert(causes.begin(), MismatchText(summary) + " mismatch");
    }
    if (summary.has_error()) causes = {Printable(summary.error().message())};
    const bool passed = verdicts.emplace_back(summary.verdict()) == v1::VERDICT_PASS;
    cases +=
        TestCase("tensorcmp", NameText(summary), summary.verdict(), absl::StrJoin(causes, ", "),
                 passed ? PassLine(summary, {}) : FailureDetails(summary, {}));
  }
  for (const v1::GateResult& gate : report.total().gates()) {
    verdicts.push_back(gate.passed() ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
    cases += TestCase("tensorcmp.total", Printable(gate.gate()), verdicts.back(), GateText(gate),
                      GateText(gate));
  }
  const std::string counts =
      StrCat("name=\"tensorcmp\" tests=\"", verdicts.size(), "\" failures=\"",
             std::ranges::count(verdicts, v1::VERDICT_FAIL), "\" errors=\"",
             std::ranges::count(verdicts, v1::VERDICT_ERROR), "\"");
  const std::string notes =
      report.notes().empty()
          ? ""
          : StrCat("    <system-err>", Escaped(NoteLines(report)), "</system-err>\n");
  return StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", counts,
                ">\n  <testsuite ", counts, ">\n", cases, notes, "  </testsuite>\n</testsuites>\n");
}

}  // namespace tensorcmp
