// Records what happened in one call, for the log and the metrics.
#pragma once

#include <array>
#include <chrono>
#include <string>

#include "core/pass/batch.h"

namespace tensorcmp {

// Says why the server rejected or cut short a call whose request was valid, or merely too large.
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
  std::string first_not_passed_name;
  BytesByRoute bytes_by_route{};
  int64_t uploaded_bytes = 0;
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;  // It is set once the outcome is sent.
  Refusal refusal = Refusal::kNone;
  absl::Status status;
  double seconds = 0;
};

// Returns "pass", "fail" or "error".
std::string VerdictWord(v1::Verdict verdict);

void LogCall(const CallRecord& call);

}  // namespace tensorcmp
