// Races each backend against the fastest plain read of the same bytes. It takes Google Benchmark's
// flags too, such as --benchmark_filter=cpu/f32.
#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/str_format.h"
#include "bench/rows.h"

namespace tensorcmp::bench {
namespace {

// The label says it all, and the standard columns would count the time to prepare.
class Lines final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string result =
          run.skipped
              ? "FAILED: " + run.skip_message
              : absl::StrFormat("%9.3f ms %s", run.real_accumulated_time * 1e3, run.report_label);
      std::cout << absl::StrFormat("%-28s %s\n", run.run_name.function_name, result) << std::flush;
    }
  }
};

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, nullptr);
  Settings settings;
  bool needs_gpu = false;
  CLI::App app("Races each backend against a plain read of the same bytes.");
  app.add_option("--shrink", settings.shrink, "Divide every size by two to this power.")
      ->check(CLI::Range(0, 18));
  app.add_option("--layers", settings.layers, "A folder that examples/dump_layers.py filled.")
      ->check(CLI::ExistingDirectory);
  app.add_option_function<size_t>("--rounds", SetRounds, "Time each row this many times.");
  app.add_flag("--require-gpu", needs_gpu, "Fail if there is no usable GPU.");
  CLI11_PARSE(app, argc, argv);

  std::cout << "CPU: " << MakeCpuBackend()->description() << '\n';
  AddCpuRows(settings);
#ifdef TENSORCMP_CUDA
  const absl::Status gpu = AddGpuRows(settings);
#else
  const absl::Status gpu = MakeCudaBackend().status();
#endif
  if (!gpu.ok()) std::cout << "GPU: not measured: " << gpu.message() << '\n';
  if (!gpu.ok() && needs_gpu) return 1;
  Lines lines;
  return benchmark::RunSpecifiedBenchmarks(&lines) == 0 || AnyRaceFailed() ? 1 : 0;
}

}  // namespace
}  // namespace tensorcmp::bench

int main(int argc, char** argv) {
  try {
    return tensorcmp::bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
