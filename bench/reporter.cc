#include "bench/reporter.h"

#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "bench/race.h"

namespace tensorcmp::bench {

Reporter::Reporter(const std::string& table) {
  if (table.empty()) return;
  table_.open(table, std::ios::app);
  if (!table_) throw std::runtime_error("cannot write " + table);
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    std::string time, rate, result;
    if (run.skipped) {
      result = "FAILED";
    } else if (std::getenv("CUDASIM") != nullptr) {
      result = "the answers are right; emulated, so not timed";
    } else {
      time = absl::StrFormat("%.3f ms", run.real_accumulated_time * 1e3);
      rate = absl::StrFormat("%.1f GB/s", run.counters.at(std::string(kRateCounter)).value);
      result = run.report_label;
    }
    const std::string& name = run.run_name.function_name;
    std::cout << absl::StrFormat("%-34s %12s %12s  %s\n", name, time, rate,
                                 run.skipped ? "FAILED: " + run.skip_message : result)
              << std::flush;
    if (!table_.is_open()) continue;
    table_ << absl::StrFormat("| `%s` | %s | %s | %s |\n", name, time, rate, result) << std::flush;
  }
}

}  // namespace tensorcmp::bench
