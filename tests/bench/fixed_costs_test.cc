// Counts the CUDA calls that a comparison makes whatever its size.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "client/gtest/matchers.h"
#include "kernels/cuda/resources.h"
#include "tests/support/backends.h"
#include "tests/support/process.h"

namespace {
struct Calls {
  int allocations = 0, waits = 0, copies = 0;
} calls;
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
decltype(cudaStreamSynchronize) __real_cudaStreamSynchronize;
decltype(cudaMemcpyAsync) __real_cudaMemcpyAsync;
cudaError_t __real_cudaMalloc(void** memory, size_t bytes);
cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
  ++calls.allocations;
  return __real_cudaMalloc(memory, bytes);
}
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream) {
  ++calls.waits;
  return __real_cudaStreamSynchronize(stream);
}
cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  ++calls.copies;
  return __real_cudaMemcpyAsync(to, from, bytes, kind, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensorcmp {
namespace {

using testing::Contains;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class FixedCosts : public BackendTest {
 protected:
  static constexpr int64_t kSide = 1024, kCount = kSide * kSide / 2;  // A pair has 4 MiB.

  void SetUp() override {
    if (OnlyEmulated().empty()) GTEST_SKIP() << "CUDA test skipped: only the emulator counts";
    BackendTest::SetUp();
    std::vector<float> values(2 * kCount);
    for (int64_t i = 0; i < 2 * kCount; ++i) values[i] = 1 + static_cast<float>(i % 997) / 1000;
    memory_ = AllocateOnGpu(0, 8 * kCount).value();
    ASSERT_OK(CopyWithGpu(0, memory_.get(), values.data(), 8 * kCount));
  }

  Tensor View(Dims shape, int64_t offset = 0, Dims strides = {}, GpuStream stream = nullptr) const {
    return ViewGpuTensor(
               {DType::kF32, std::move(shape), memory_.get() + 4 * offset, std::move(strides)},
               stream)
        .value();
  }

  // Does the work twice. For the second time, it leaves the counts in `calls` and returns the
  // kernels.
  static std::vector<std::string> Launches(const std::function<void()>& work) {
    const std::string path = Variable("CUDASIM_STATS");
    work();
    std::ofstream(path).flush();
    calls = {};
    work();
    std::vector<std::string> kernels;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
      kernels.push_back(nlohmann::json::parse(line)["kernel"]);
    return kernels;
  }

  std::vector<std::string> Compare(const std::vector<TensorPair>& pairs,
                                   v1::Verdict verdict = v1::VERDICT_PASS,
                                   const v1::Options& options = {}) const {
    return Launches([&] { EXPECT_EQ(client_->Compare(pairs, options)->verdict(), verdict); });
  }

  std::shared_ptr<std::byte> memory_;
  const std::unique_ptr<Client> client_ = MakeLocalClient();
};

TEST_P(FixedCosts, ASmallPairTakesOneLaunch) {
  EXPECT_THAT(Compare({{"y", View({kCount}), View({kCount})}}),
              ElementsAre(HasSubstr("ScanTiles")));
  EXPECT_EQ(calls.copies, 1);  // The job goes up, and the kernel writes its result to the host.
  EXPECT_EQ(calls.waits, 2);   // One is for the operands' stream.
  EXPECT_EQ(calls.allocations, 0);
}

TEST_P(FixedCosts, ManyPairsWaitOnceForEachStream) {
  cudaStream_t other = nullptr;
  ASSERT_EQ(cudaStreamCreate(&other), cudaSuccess);
  const cuda::Stream owner(other);
  const std::vector<TensorPair> pairs(1000, {"y", View({8}), View({8}, 0, {}, other)});
  EXPECT_EQ(Compare(pairs).size(), 1);
  EXPECT_EQ(calls.waits, 3);
}

TEST_P(FixedCosts, ATransposedViewAllocatesNothing) {
  const Tensor transposed = View({kSide, kSide}, 0, {4, 4 * kSide});
  EXPECT_THAT(Compare({{"y", transposed, transposed}}), Contains(HasSubstr("GatherPatches")));
  EXPECT_EQ(calls.allocations, 0);
  EXPECT_EQ(calls.waits, 2);
  Launches([&] { ASSERT_OK(CopyToHost(transposed).status()); });
  EXPECT_EQ(calls.allocations, 0);
}

TEST_P(FixedCosts, ADiagnosisGathersItsSamples) {
  v1::Options options;
  options.set_explain(true);
  const auto kernels =
      Compare({{"y", View({kSide, 256}), View({kSide, 256}, 4)}}, v1::VERDICT_FAIL, options);
  std::cout << calls.copies << " copies and " << calls.waits << " waits\n";
  EXPECT_THAT(kernels, Contains(HasSubstr("Pick")));
  EXPECT_LT(calls.waits, 100);
  EXPECT_EQ(calls.allocations, 0);
}

TEST_P(FixedCosts, AnAssertionThatPassesTakesNoMetrics) {
  const Tensor dense = View({kCount}), transposed = View({kSide, 64}, 0, {4, 4 * kSide});
  for (const Tensor* tensor : {&dense, &transposed}) {
    EXPECT_THAT(Launches([&] { EXPECT_THAT(*tensor, MatchesTensor(*tensor)); }),
                ElementsAre(HasSubstr("CheckTiles")));
  }
  EXPECT_THAT(Launches([&] { EXPECT_THAT(View({64}), Not(MatchesTensor(View({64}, 4)))); }),
              Contains(HasSubstr("ScanTiles")));
}

TEST_P(FixedCosts, AServerOpensAHandleOnceWhileItIsKept) {
  const auto spy = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libnvtx_spy.so";
  ServerProcess server("cuda", {"NVTX_INJECTION64_PATH=" + spy.string()},
                       {"--metrics-listen=127.0.0.1:0"});
  const std::unique_ptr<Client> client = MakeRemoteClient(server.socket(), {.fallback = false});
  const std::vector<TensorPair> pair = {{"y", View({64}), View({64}, 4)}};
  const auto compare = [&](double atol) {
    v1::Options options;
    options.set_atol(atol);
    return client->Compare(pair, options).value().verdict();
  };
  const auto open_handles = [&] { return GetServerInfo(server.socket())->open_handle_count(); };
  {
    const Lease kept = client->KeepHandlesOpen();
    for (int i = 0; i < 6; ++i)
      EXPECT_EQ(compare(i % 2), i % 2 == 0 ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    EXPECT_EQ(open_handles(), 1);
  }
  EXPECT_EQ(open_handles(), 0);
  EXPECT_EQ(compare(1), v1::VERDICT_PASS);
  // The client has asked once, and this test twice.
  EXPECT_THAT(server.Scrape(), testing::ContainsRegex("GetServerInfo[^ ]* 3\n"));
  const std::string ranges = server.Stop().out;
  EXPECT_EQ(std::vector<std::string>(absl::StrSplit(ranges, "[tensorcmp open handle")).size() - 1,
            2);
}

INSTANTIATE_TEST_SUITE_P(, FixedCosts, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
