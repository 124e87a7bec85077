// Tells our own saved reports from other files.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace tensorcmp {

// How much of a file's start that takes.
inline constexpr int64_t kReportSignatureBytes = 512;

inline bool LooksLikeReport(std::string_view start) {
  start = absl::StripPrefix(start, "\xEF\xBB\xBF");
  return start.starts_with("{\n \"verdict\": \"VERDICT_") ||
         start.starts_with("name,verdict,type,shape,remarks,") ||
         (start.starts_with("<?xml") &&
          absl::StrContains(start, "<testsuites name=\"tensorcmp\"")) ||
         (start.starts_with("<!doctype") && absl::StrContains(start, "<title>tensorcmp report<"));
}

}  // namespace tensorcmp
