// A file's first bytes tell a saved tensorcmp report from any other file.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace tensorcmp {

// LooksLikeReport needs this many bytes from the start of a file.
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
