// Prints each race's result as soon as it is known.
#pragma once

#include <benchmark/benchmark.h>

#include <fstream>
#include <string>

namespace tensorcmp::bench {

// Google Benchmark's own columns would count the time to prepare, and leave out the ratios.
class Reporter final : public benchmark::BenchmarkReporter {
 public:
  // Unless `table` is empty, each result is also appended to that file as a Markdown row with four
  // cells: the name, the time, the rate and the ratios.
  explicit Reporter(const std::string& table);

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override;

 private:
  std::ofstream table_;
};

}  // namespace tensorcmp::bench
