#include "server/record.h"

#include <cmath>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "server/log.h"

namespace tensorcmp {

void CallRecord::Add(const v1::Summary& summary) {
  const bool all_passed =
      pairs_by_verdict[v1::VERDICT_FAIL] + pairs_by_verdict[v1::VERDICT_ERROR] == 0;
  if (all_passed && summary.verdict() != v1::VERDICT_PASS) {
    first_not_passed_name = CutUtf8(summary.name(), 200);
  }
  ++pairs_by_verdict[summary.verdict()];
}

std::string VerdictWord(v1::Verdict verdict) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Verdict_Name(verdict), "VERDICT_"));
}

void LogCall(const CallRecord& call) {
  LogFields fields = {{"method", call.method},
                      {"peer", call.peer},
                      {"status", absl::StatusCodeToString(call.status.code())}};
  if (call.verdict != v1::VERDICT_UNSPECIFIED) {
    fields.emplace_back("verdict", VerdictWord(call.verdict));
  }
  if (call.was_admitted) {
    const auto sum = [](const auto& all) { return std::reduce(all.begin(), all.end()); };
    const int64_t pairs = sum(call.pairs_by_verdict);
    const int64_t bad = pairs - call.pairs_by_verdict[v1::VERDICT_PASS];
    fields.insert(fields.end(), {{"pairs", pairs}, {"not_passed", bad}});
    if (bad > 0) fields.emplace_back("first_not_passed", call.first_not_passed_name);
    fields.emplace_back("bytes", sum(call.bytes_by_route));
    if (call.uploaded_bytes > 0) fields.emplace_back("uploaded_bytes", call.uploaded_bytes);
  }
  fields.emplace_back("seconds", std::round(call.seconds * 1e6) / 1e6);
  if (!call.status.ok()) fields.emplace_back("error", std::string(call.status.message()));
  // A busy server refuses as a matter of course, and its clients come back.
  const bool is_routine = call.status.ok() || call.refusal == Refusal::kBusy;
  Log(is_routine ? LogLevel::kInfo : LogLevel::kWarning, "call", fields);
}

}  // namespace tensorcmp
