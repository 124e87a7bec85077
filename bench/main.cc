// Races each backend against the fastest plain read of the same bytes. It takes Google Benchmark's
// flags too, such as --benchmark_filter=cpu/f32.
#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/str_format.h"
#include "base/process.h"
#include "bench/reporter.h"
#include "bench/rows.h"

namespace tensorcmp::bench {
namespace {

int Refuse(std::string_view reason) {
  std::cerr << "bench: " << reason << '\n';
  return 1;
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, nullptr);
  Settings settings;
  bool needs_gpu = false;
  std::string table;
  CLI::App app("Races each backend against a plain read of the same bytes.");
  app.add_option("--shrink", settings.shrink, "Divide every size by two to this power.")
      ->check(CLI::Range(0, 18));
  app.add_option("--layers", settings.layers, "A folder that examples/dump_layers.py filled.")
      ->check(CLI::ExistingDirectory);
  app.add_option("--server", settings.server, "Add rows through this server, which has a GPU.");
  app.add_option("--table", table, "Append a Markdown table's row to this file for each result.");
  app.add_option_function<size_t>("--rounds", SetRounds, "Time each row this many times.");
  app.add_flag("--require-gpu", needs_gpu, "Fail if there is no usable GPU.");
  app.add_flag_callback(
      "--avx2", [] { hwy::DisableTargets(HWY_AVX2 - 1); }, "Leave AVX-512 unused.");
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
  Reporter reporter(table);
  const size_t rows = benchmark::RunSpecifiedBenchmarks(&reporter);
  std::cout << absl::StrFormat("Preparing the data took %.1f s of CPU time\n",
                               PreparationSeconds());
  return rows == 0 || AnyRaceFailed() ? 1 : 0;
}

}  // namespace
}  // namespace tensorcmp::bench

int main(int argc, char** argv) {
  return tensorcmp::RunMain(tensorcmp::bench::Main, argc, argv, tensorcmp::bench::Refuse);
}
