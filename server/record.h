// What happened in one call, for the log and the metrics.
#pragma once

#include <array>
#include <chrono>
#include <string>

#include "core/pass/batch.h"

namespace tensorcmp {

// Why the server turned a call away or cut it short, where the request itself was not at fault or
// was merely too large.
enum class Refusal : uint8_t { kNone, kBusy, kStopping, kToken, kLimit, kStalled, kGpuMemory };
inline constexpr std::array kRefusalNames = {"",      "busy",    "stopping",  "token",
                                             "limit", "stalled", "gpu_memory"};

struct CallRecord {
  void Add(const v1::Summary& summary);

  std::string method;
  std::string peer;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  bool was_admitted = false;
  std::array<int64_t, v1::Verdict_ARRAYSIZE> pairs_by_verdict{};
  std::string first_bad_name;  // Of the first pair that did not pass.
  BytesByRoute bytes_by_route{};
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;  // Set once the outcome has been sent.
  Refusal refusal = Refusal::kNone;
  absl::Status status;
  double seconds = 0;
};

// "pass", "fail" or "error".
std::string VerdictWord(v1::Verdict verdict);

// Writes the call's one line.
void LogCall(const CallRecord& call);

}  // namespace tensorcmp
