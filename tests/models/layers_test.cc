// A real model's layers, bf16 against f32, through a real server with the CUDA backend.
#include "absl/strings/str_format.h"
#include "bench/data.h"
#include "client/lib/client.h"
#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {
namespace {

// Keeps what must be the same on every backend and route: the verdict and its reasons, the counts,
// the extrema with their indices and values, and the listed mismatches.
std::string ExactPart(v1::Summary summary) {
  summary.clear_backend();
  summary.clear_actual_route();
  summary.clear_expected_route();
  summary.clear_metrics();
  return summary.DebugString();
}

class ModelLayers : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    RequireGpu();
    if (IsSkipped() || HasFailure()) return;
    host_ = bench::LoadLayers(Variable("TENSORCMP_LAYERS")).value();
  }

  void ExpectTheCpusReport(const bench::Workload& layers, v1::Route route) {
    const ServerProcess server("cuda");
    const Report want = MakeLocalClient(MakeCpuBackend())->Compare(host_.pairs).value();
    const Report got = MakeRemoteClient(server.socket())->Compare(layers.pairs).value();
    ASSERT_EQ(got.summaries_size(), want.summaries_size());
    EXPECT_EQ(got.verdict(), want.verdict());
    int64_t elements = 0, mismatches = 0, passed = 0;
    for (int i = 0; i < want.summaries_size(); ++i) {
      const v1::Summary &gpu = got.summaries(i), &cpu = want.summaries(i);
      SCOPED_TRACE(cpu.name());
      EXPECT_EQ(gpu.backend(), "cuda");
      EXPECT_EQ(gpu.actual_route(), route);
      EXPECT_EQ(gpu.expected_route(), route);
      EXPECT_EQ(ExactPart(gpu), ExactPart(cpu));
      EXPECT_NEAR(gpu.metrics().mae(), cpu.metrics().mae(), 1e-10 * cpu.metrics().mae());
      EXPECT_NEAR(gpu.metrics().rms(), cpu.metrics().rms(), 1e-10 * cpu.metrics().rms());
      EXPECT_NEAR(gpu.metrics().cosine(), cpu.metrics().cosine(), 1e-10);
      elements += gpu.element_count();
      mismatches += gpu.mismatch_count();
      passed += gpu.verdict() == v1::VERDICT_PASS;
    }
    // The default tolerance passes the embeddings and fails the deep layers, so both verdicts
    // count.
    EXPECT_GT(passed, 0);
    EXPECT_LT(passed, want.summaries_size());
    // gpu-check copies this line into its table.
    std::cout << absl::StrFormat(
        "Layers by %s: %d layers, %d pairs, %d mismatches and %d layers that pass. %s\n",
        v1::Route_Name(route), got.summaries_size(), elements, mismatches, passed,
        HasFailure() ? "They DIFFER from the CPU backend's."
                     : "Every verdict, count and argmax index is the CPU backend's.");
  }

  bench::Workload host_;
};

TEST_P(ModelLayers, GetTheCpusReportByStream) { ExpectTheCpusReport(host_, v1::ROUTE_STREAM); }

TEST_P(ModelLayers, GetTheCpusReportByDeviceHandle) {
  ExpectTheCpusReport(bench::CopyTo(bench::GpuPreparer(), host_).value(), v1::ROUTE_DEVICE_HANDLE);
}

INSTANTIATE_TEST_SUITE_P(, ModelLayers, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
