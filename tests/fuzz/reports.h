// What every fuzzer asks of a report.
#pragma once

#include <cstdlib>

#include "client/report/report.h"

namespace tensorcmp {

// It prints in every format with nothing that steers a terminal, and its JSON reads back.
inline void CheckEveryForm(const Report& report) {
  for (const ReportFormat& format : ReportFormats()) {
    const auto check = [](std::string_view text) {
      if (text.find('\x1b') != std::string::npos) abort();
    };
    if (!format.Write(WholeReportView(report), {}, check).ok()) abort();
  }
  const std::string json = JsonReport(report).value();
  if (JsonReport(ParseJsonReport(json).value()) != absl::StatusOr<std::string>(json)) abort();
}

}  // namespace tensorcmp
