// GPU tensors through the C++ library and a real server.
#include <csignal>
#include <filesystem>

#include "kernels/cuda/resources.h"
#include "tests/support/gpu_fixture.h"
#include "tests/support/hooked_source.h"
#include "tests/support/relay.h"

namespace tensorcmp {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using v1::ROUTE_DEVICE_COPY, v1::ROUTE_DEVICE_HANDLE, v1::ROUTE_STREAM;

class Handles : public GpuFixture {};

TEST_P(Handles, TwoViewsOfOneAllocationAreComparedWithoutSendingTheirBytes) {
  const auto memory = Upload();
  const auto compare = [this](const TensorPair& pair) {
    const Relay relay(server_->socket());
    Report report = MakeRemoteClient(relay.address())->Compare({&pair, 1}).value();
    return std::pair(report, relay.bytes_sent());
  };
  const auto [by_handle, handle_bytes] = compare(ViewPair(memory.get()));
  const auto [streamed, stream_bytes] = compare(HostPair());
  ExpectRight(by_handle.summaries(0), ROUTE_DEVICE_HANDLE, ROUTE_DEVICE_HANDLE);
  EXPECT_THAT(by_handle.summaries(0).fallbacks(), IsEmpty());
  EXPECT_EQ(WithoutRoutes(by_handle), WithoutRoutes(streamed));
  std::cout << "sent " << handle_bytes << " bytes by handle and " << stream_bytes << " streamed\n";
  EXPECT_LT(handle_bytes, 2000);
  EXPECT_GT(stream_bytes, kBytes);
}

TEST_P(Handles, MixWithAStreamAndAFileRange) {
  const TempFolder folder;
  server_ = std::make_unique<ServerProcess>("cuda", Arguments{},
                                            Arguments{"--allow-dir", folder.Path("")});
  const auto memory = Upload();
  TensorPair pair = ViewPair(memory.get());
  pair.expected = HostPair().expected;
  ExpectRight(Compare(pair), ROUTE_DEVICE_HANDLE, ROUTE_STREAM);
  pair.expected->source = MakeFileSource(File::Open(folder.Write("both", bytes_)).value(),
                                         kStart + kBytes, DType::kF32);
  ExpectRight(Compare(pair, {.file_ranges = true}), ROUTE_DEVICE_HANDLE, v1::ROUTE_FILE_RANGE);
}

TEST_P(Handles, PackedValuesAndTheirScalesMayAllBeOnTheGpu) {
  const auto memory = Upload();
  // Few scales, many that are flat, and many that must be spread.
  for (const Dims& grid : {Dims{1, 400}, Dims{1000, 100}, Dims{500, 200}}) {
    const auto make_pair = [&](const std::byte* bytes, auto view) {
      TensorPair pair{"q", view({DType::kI4x2, {1000, 400}, bytes + 1}).value(),
                      view({DType::kI8, {1000, 400}, bytes}).value()};
      pair.actual->quantization = std::make_shared<Quantization>(
          Quantization{view({DType::kU8, grid, bytes + 2}).value(), ScalarTensor(1)});
      return pair;
    };
    const TensorPair on_gpu =
        make_pair(memory.get(), [](View view) { return ViewGpuTensor(std::move(view)); });
    const TensorPair on_host =
        make_pair(reinterpret_cast<const std::byte*>(bytes_.data()), ViewHostTensor);
    const v1::Summary wanted = MakeLocalClient()->Compare({&on_host, 1})->summaries(0);
    ASSERT_GT(wanted.mismatch_count(), 0);
    const v1::Summary remote = Compare(on_gpu);
    EXPECT_EQ(remote.actual_route(), ROUTE_DEVICE_HANDLE);
    for (const v1::Summary& got :
         {remote, MakeLocalClient()->Compare({&on_gpu, 1})->summaries(0)}) {
      EXPECT_EQ(got.backend(), "cuda");
      EXPECT_EQ(got.mismatch_count(), wanted.mismatch_count());
      EXPECT_EQ(got.max_abs().SerializeAsString(), wanted.max_abs().SerializeAsString());
    }
  }
}

TEST_P(Handles, TheProducersStreamIsWaitedFor) {
  cudaStream_t raw = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&raw, cudaStreamNonBlocking), cudaSuccess);
  const cuda::Stream stream(raw);
  const auto source = Upload(), memory = Upload();
  const TensorPair pair = ViewPair(memory.get(), raw);
  const auto local = MakeLocalClient();
  for (const bool is_remote : {true, false}) {
    // Zeros would pass. The right values come only after a slow step on the stream.
    ASSERT_EQ(cudaMemset(memory.get(), 0, bytes_.size()), cudaSuccess);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    cudaLaunchHostFunc(raw, [](void*) { usleep(200'000); }, nullptr);
    cudaMemcpyAsync(memory.get(), source.get(), bytes_.size(), cudaMemcpyDeviceToDevice, raw);
    const v1::Route route = is_remote ? ROUTE_DEVICE_HANDLE : v1::ROUTE_IN_PROCESS;
    ExpectRight(is_remote ? Compare(pair) : local->Compare({&pair, 1})->summaries(0), route, route);
  }
}

TEST_P(Handles, MemoryThatCannotBeExportedGoesAsADeviceCopy) {
  void *pooled = nullptr, *managed = nullptr;
  ASSERT_EQ(cudaMallocAsync(&pooled, bytes_.size(), nullptr), cudaSuccess);
  ASSERT_EQ(cudaMallocManaged(&managed, bytes_.size()), cudaSuccess);
  for (void* memory : {pooled, managed}) {
    ASSERT_EQ(cudaMemcpy(memory, bytes_.data(), bytes_.size(), cudaMemcpyDefault), cudaSuccess);
    const TensorPair pair = ViewPair(static_cast<std::byte*>(memory));
    const v1::Summary copied = Compare(pair), refused = Compare(pair, {.fallback = false});
    ExpectRight(copied, ROUTE_DEVICE_COPY, ROUTE_DEVICE_COPY);
    EXPECT_THAT(copied.fallbacks(), ElementsAre(HasSubstr("actual: no device handle"),
                                                HasSubstr("expected: no device handle")));
    EXPECT_EQ(refused.error().reason(), v1::ERROR_REASON_DEVICE_HANDLE);
    EXPECT_THAT(refused.error().message(), HasSubstr("fallback is off"));
    cudaFree(memory);
  }
}

TEST_P(Handles, AStridedViewGoesAsADeviceCopy) {
  const auto memory = Upload();
  TensorPair pair = ViewPair(memory.get());
  // The elements of expected, stored backwards.
  std::string reversed;
  for (int64_t i = kCount; i-- > 0;) reversed += bytes_.substr(kStart + kBytes + 4 * i, 4);
  const auto backwards = AllocateOnGpu(0, kBytes).value();
  ASSERT_OK(CopyWithGpu(0, backwards.get(), reversed.data(), kBytes));
  pair.expected =
      ViewGpuTensor({DType::kF32, {kCount}, backwards.get() + kBytes - 4, {-4}}).value();
  ExpectRight(Compare(pair), ROUTE_DEVICE_HANDLE, ROUTE_DEVICE_COPY);
}

TEST_P(Handles, AServerWithNoGpuGetsAStreamAndTheSummarySaysWhy) {
  const ServerProcess cpu("cpu");
  const auto memory = Upload();
  const TensorPair pair = ViewPair(memory.get());
  const v1::Summary summary = MakeRemoteClient(cpu.tcp())->Compare({&pair, 1})->summaries(0);
  ExpectRight(summary, ROUTE_STREAM, ROUTE_STREAM);
  EXPECT_THAT(summary.fallbacks(0), HasSubstr("the server compares on the CPU"));
}

TEST_P(Handles, AShapeThatOverrunsItsMemoryIsRefusedBeforeAnyKernel) {
  const auto memory = Upload();
  EXPECT_THAT(ViewGpuTensor({DType::kF32, {int64_t{1} << 50}, memory.get()}).status(),
              IsInvalid("reaches outside"));
  EXPECT_THAT(ViewGpuTensor({DType::kF32, {4}, bytes_.data()}).status(),
              IsInvalid("not in any CUDA allocation"));
}

TEST_P(Handles, OrdinalsMayDifferAndOperandsMayLieOnTwoGpus) {
  if (GpuCount() < 2) GTEST_SKIP() << "there is only one GPU";
  ServeOn({1, 0});
  const auto first = Upload(0), second = Upload(1);
  const TensorPair on_first = ViewPair(first.get()), on_second = ViewPair(second.get());
  const std::vector<TensorPair> pairs = {on_first,
                                         on_second,
                                         {"", on_first.actual, on_second.expected},
                                         {"", on_second.actual, on_first.expected}};
  const Report report = MakeRemoteClient(server_->tcp())->Compare(pairs).value();
  ASSERT_EQ(report.summaries_size(), 4);
  for (const v1::Summary& summary : report.summaries()) {
    ExpectRight(summary, ROUTE_DEVICE_HANDLE, ROUTE_DEVICE_HANDLE);
  }
}

TEST_P(Handles, AGpuThatTheServerCannotSeeIsNamedWithTheServersOwn) {
  if (GpuCount() < 2) GTEST_SKIP() << "there is only one GPU";
  ServeOn({1});
  const auto unseen = Upload(0), seen = Upload(1);
  const TensorPair pair{"y", ViewPair(unseen.get()).actual, ViewPair(seen.get()).expected};
  ExpectRight(Compare(pair), ROUTE_STREAM, ROUTE_DEVICE_HANDLE);
  EXPECT_THAT(Compare(pair, {.fallback = false}).error().message(),
              AllOf(HasSubstr((*VisibleGpus())[0].uuid), HasSubstr((*VisibleGpus())[1].uuid)));
}

TEST_P(Handles, AKilledClientsHandleIsClosed) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  Process client({folder / "stalled_client", server_->socket()});
  ASSERT_TRUE(Eventually([&] { return OpenHandles() == 1 || client.HasExited(); }));
  EXPECT_EQ(MapsOurMemory(), std::getenv("CUDASIM") != nullptr);
  kill(client.id(), SIGKILL);
  EXPECT_EQ(client.Wait().status, 128 + SIGKILL);
}

class Owned : public GpuFixture {
 protected:
  // Throws from the progress function once the server has the handle of a tensor that owns its
  // memory.
  void GiveUp(const ServerProcess& server, const std::function<void()>& just_before) {
    std::shared_ptr<std::byte> memory = Upload();
    memory_ = memory;
    const std::byte* data = memory.get() + kStart;
    TensorPair pair{"y",
                    ViewGpuTensor({DType::kF32, {kCount}, data, {}, std::move(memory)}).value(),
                    HostPair().expected};
    // The call stays open until this is set.
    std::atomic<bool> may_go_on = false;
    BeforeEachRead(*pair.expected,
                   [&] { EXPECT_TRUE(Eventually([&] { return may_go_on.load(); })); });
    const auto progress = [&](int64_t, int64_t) {
      if (GetServerInfo(server.socket())->open_handle_count() == 0) return;
      just_before();
      may_go_on = true;
      throw std::runtime_error("interrupted");
    };
    EXPECT_THROW(MakeRemoteClient(server.socket())->Compare({&pair, 1}, {}, progress).IgnoreError(),
                 std::runtime_error);
  }

  std::weak_ptr<std::byte> memory_;
};

TEST_P(Owned, GivingUpWaitsUntilTheServerHasClosedTheHandle) {
  GiveUp(*server_, [] {});
  EXPECT_FALSE(MapsOurMemory());
  EXPECT_TRUE(memory_.expired());
}

TEST_P(Owned, WithoutTheServersStatusTheMemoryIsKept) {
  ServerProcess frozen("cuda");
  GiveUp(frozen, [&] {
    kill(frozen.process().id(), SIGSTOP);
    EXPECT_TRUE(
        Eventually([&] { return frozen.ProcFile("status").find("stopped") != std::string::npos; }));
  });
  EXPECT_FALSE(memory_.expired());
  kill(frozen.process().id(), SIGCONT);
}

INSTANTIATE_TEST_SUITE_P(, Handles, testing::Values("cuda"), ParamName);
INSTANTIATE_TEST_SUITE_P(, Owned, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
