// The emulator fails each allocation and each launch in turn.
#include <filesystem>

#include "absl/strings/match.h"
#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

constexpr int kMostFaults = 200;

class GpuFaults : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    RequireGpu();
    // One pair goes by handle, with its mismatch.
    const auto& host = *work_.pairs()[0].actual->source;
    memory_ = AllocateOnGpu(0, 4 * kElements).value();
    ASSERT_OK(CopyWithGpu(0, memory_.get(), host.address(), 4 * kElements));
    pairs_[0].actual = ViewGpuTensor({DType::kF32, {kElements}, memory_.get()}).value();
    right_ = Answer(*MakeLocalClient(MakeCudaBackend().value()), pairs_);
  }

  static Arguments Inject(const std::string& fault, int number) {
    return {"CUDASIM_DEVICES=1", absl::StrCat("CUDASIM_FAIL_", fault, "=", number)};
  }

  static constexpr int64_t kElements = 20'000;
  Workload work_{3, kElements};
  std::vector<TensorPair> pairs_ = work_.pairs();
  std::shared_ptr<std::byte> memory_;
  std::string right_;
};

TEST_P(GpuFaults, AServerOutlivesEachFailedAllocation) {
  int number = 1;
  for (bool was_hit = true; was_hit && number < kMostFaults; ++number) {
    ServerProcess server("cuda", Inject("ALLOC", number));
    EXPECT_EQ(Answer(*MakeRemoteClient(server.tcp()), pairs_), right_) << number;
    const Finished end = server.Stop();
    EXPECT_EQ(end.status, 0);
    was_hit = absl::StrContains(end.err, "cudaErrorMemoryAllocation");
  }
  std::cout << number - 2 << " allocations failed in turn\n";
  EXPECT_THAT(number, testing::AllOf(testing::Gt(10), testing::Lt(kMostFaults)));
}

TEST_P(GpuFaults, WithNoGpuMemoryCallsAreRetryableAndTheServerStaysHealthy) {
  const ServerProcess server("cuda", {"CUDASIM_MEMORY_MB=4"}, {"--metrics-listen=127.0.0.1:0"});
  const auto client = MakeRemoteClient(server.tcp(), {.patience = Duration(100)});
  EXPECT_THAT(client->Compare(work_.pairs()).status(),
              IsError(absl::StatusCode::kUnavailable, "cudaErrorMemoryAllocation"));
  EXPECT_EQ(CheckHealth(server.tcp()), absl::OkStatus());
  EXPECT_THAT(server.Scrape(), testing::ContainsRegex("reason=.gpu_memory.. [1-9]"));
}

TEST_P(GpuFaults, EachFailedLaunchEndsItsServerWithNoVerdict) {
  // Only a large pair has launches for its seeds and its merge.
  const std::vector<int8_t> ones(2 << 20, 1);
  const int64_t count = std::ssize(ones);
  const std::shared_ptr<std::byte> memory = AllocateOnGpu(0, count).value();
  ASSERT_OK(CopyWithGpu(0, memory.get(), ones.data(), count));
  const Tensor large = ViewGpuTensor({DType::kI8, {count}, memory.get()}).value();
  pairs_.push_back({"large", large, large});
  right_ = Answer(*MakeLocalClient(MakeCudaBackend().value()), pairs_);

  int number = 1;
  for (; number < kMostFaults; ++number) {
    ServerProcess server("cuda", Inject("LAUNCH", number));
    const std::string answer =
        Answer(*MakeRemoteClient(server.tcp(), {.patience = Duration()}), pairs_);
    if (answer == right_) break;
    EXPECT_THAT(answer, HasSubstr("ended with INTERNAL"));
    EXPECT_TRUE(Eventually([&] { return !CheckHealth(server.tcp()).ok(); }));
    ASSERT_TRUE(Eventually([&] { return server.process().HasExited(); }));
    EXPECT_EQ(server.Stop().status, 2);
  }
  std::cout << number - 1 << " launches failed in turn\n";
  EXPECT_THAT(number, testing::AllOf(testing::Gt(4), testing::Lt(kMostFaults)));
}

TEST_P(GpuFaults, AnotherServerTakesOverFromOneWhoseGpuDies) {
  const ServerProcess healthy("cuda");
  for (int number = 1; number <= 4; ++number) {
    ServerProcess doomed("cuda", Inject("LAUNCH", number));
    const auto client = MakeRemoteClient(doomed.tcp() + "," + healthy.tcp());
    for (int calls = 0; !doomed.process().HasExited(); ++calls) {
      ASSERT_LT(calls, 1000);
      ASSERT_EQ(Answer(*client, pairs_), right_) << number;
    }
  }
}

TEST_P(GpuFaults, TheCommandGivesTheRightReportOrNone) {
  const TempFolder folder;
  const auto save = [&](const std::string& name, const Tensor& tensor) {
    const auto* bytes = reinterpret_cast<const char*>(tensor.source->address());
    return folder.Write(name,
                        Npy("<f4", absl::StrCat("(", kElements, ",)"), {bytes, 4 * kElements}));
  };
  const Arguments command = {ProgramPath("tensorcmp"), "compare", "--backend=cuda",
                             save("x.npy", *work_.pairs()[0].actual),
                             save("r.npy", *work_.pairs()[0].expected)};
  const Finished right = Process(command).Wait();
  ASSERT_EQ(right.status, 1);
  for (const char* fault : {"ALLOC", "LAUNCH"}) {
    int number = 1;
    Finished run{};
    for (; (run = Process(command, "", Inject(fault, number)).Wait()).status == 2; ++number) {
      ASSERT_LT(number, kMostFaults);
      EXPECT_EQ(run.out, "");
      EXPECT_THAT(run.err, HasSubstr("cudaError"));
    }
    EXPECT_GT(number, 2);  // It scans and lists.
    EXPECT_EQ(run.out, right.out) << fault << number;
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuFaults, testing::ValuesIn(OnlyEmulated()), ParamName);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuFaults);

class GpuInsight : public BackendTest {};

TEST_P(GpuInsight, CallsAndBatchesAreNvtxRanges) {
  const auto spy = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libnvtx_spy.so";
  ServerProcess server("cuda", {"NVTX_INJECTION64_PATH=" + spy.string()});
  ASSERT_OK(MakeRemoteClient(server.tcp())->Compare(Workload(1, 10).pairs()).status());
  EXPECT_THAT(server.Stop().out, HasSubstr("[tensorcmp call[tensorcmp batch]]"));
}

TEST_P(GpuInsight, MetricsShowEachGpusMemory) {
  const ServerProcess server("cuda", {}, {"--metrics-listen=127.0.0.1:0"});
  const std::string metrics = server.Scrape();
  const std::span<const Gpu> gpus = VisibleGpus().value();
  for (const Gpu& gpu : gpus) {
    for (const char* name : {"tensorcmp_gpu_free_bytes", "tensorcmp_gpu_total_bytes"}) {
      EXPECT_THAT(metrics,
                  testing::ContainsRegex(absl::StrCat(name, "..*", gpu.uuid, "\". [1-9]")));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuInsight, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
