// Device handles as any gRPC client may send them to a real server, faulty ones above all.
#include <grpcpp/create_channel.h>

#include <random>

#include "absl/strings/ascii.h"
#include "tensorcmp/v1/service.grpc.pb.h"
#include "tests/support/gpu_fixture.h"

namespace tensorcmp {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class RawHandles : public GpuFixture {
 protected:
  v1::Pair Header(const std::byte* allocation) const {
    v1::Pair pair;
    v1::Operand& actual = *pair.mutable_actual();
    actual.set_dtype(v1::DATA_TYPE_F32);
    actual.mutable_shape()->add_dims(kCount);
    actual.mutable_device_handle()->set_handle(ExportMemory(allocation)->handle);
    actual.mutable_device_handle()->set_gpu_uuid((*VisibleGpus())[Locate(allocation)->gpu].uuid);
    *pair.mutable_expected() = actual;
    actual.mutable_device_handle()->set_offset_bytes(kStart);
    pair.mutable_expected()->mutable_device_handle()->set_offset_bytes(kStart + kBytes);
    return pair;
  }

  v1::ComparisonService::Stub Stub() {
    return {grpc::CreateChannel(server_->tcp(), grpc::InsecureChannelCredentials())};
  }

  // Sends a pair whose expected has been changed, and a sound one after it in the same call.
  v1::Summary Send(const std::function<void(v1::Operand&, v1::DeviceHandle&)>& change) {
    const auto memory = Upload();
    v1::CompareRequest request;
    v1::Operand& changed = *(*request.add_pairs() = Header(memory.get())).mutable_expected();
    change(changed, *changed.mutable_device_handle());
    *request.add_pairs() = Header(memory.get());
    grpc::ClientContext context;
    Report report;
    const grpc::Status status = Stub().Compare(&context, request, &report);
    if (!status.ok()) throw std::runtime_error(status.error_message());
    ExpectRight(report.summaries(1), v1::ROUTE_DEVICE_HANDLE, v1::ROUTE_DEVICE_HANDLE);
    EXPECT_EQ(OpenHandles(), 0);
    return report.summaries(0);
  }

  static void ExpectRefused(const v1::Summary& summary, const std::string& cause) {
    EXPECT_EQ(summary.verdict(), v1::VERDICT_ERROR);
    EXPECT_EQ(summary.error().reason(), v1::ERROR_REASON_DEVICE_HANDLE);
    EXPECT_EQ(summary.error().field(), "expected");
    EXPECT_THAT(summary.error().message(), HasSubstr(cause));
  }
};

TEST_P(RawHandles, RangesOutsideTheAllocationAreRefused) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  // A real driver may round an allocation up to 2 MiB.
  const int64_t past_end = kStart + kBytes + (std::getenv("CUDASIM") != nullptr ? 1 : 2 << 20);
  for (const int64_t offset :
       {past_end, int64_t{-1}, -kBytes, kMax, kMax - kBytes + 1, -kMax - 1}) {
    ExpectRefused(Send([&](auto&, auto& handle) { handle.set_offset_bytes(offset); }),
                  "are not inside the allocation");
  }
  const auto with_count = [this](int64_t count) {
    return Send([&](auto& operand, auto&) { operand.mutable_shape()->set_dims(0, count); });
  };
  ExpectRefused(with_count(int64_t{1} << 56), "are not inside the allocation");
  ExpectRefused(with_count((int64_t{1} << 62) + kCount), "more than 2^56");  // Its bytes wrap.
}

TEST_P(RawHandles, GarbageIsRefused) {
  std::mt19937 random(1);
  std::string noise(kHandleBytes, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  for (const std::string& garbage : {noise, std::string(kHandleBytes, '\0')}) {
    ExpectRefused(Send([&](auto&, auto& handle) { handle.set_handle(garbage); }), "opening");
  }
  for (const size_t size : {0, 63, 65}) {
    ExpectRefused(Send([&](auto&, auto& handle) { handle.mutable_handle()->resize(size); }),
                  "cudaIpcGetMemHandle gives 64");
  }
  ExpectRefused(Send([](auto& operand, auto&) { operand.clear_shape(); }), "shape is not set");
}

TEST_P(RawHandles, TheUuidMustBeOneOfTheServersInAnySpelling) {
  const std::string own = (*VisibleGpus())[0].uuid;
  const std::string other = "GPU-00000000-1111-2222-3333-444444444444";
  const auto with_uuid = [this](const std::string& uuid) {
    return Send([&](auto&, auto& handle) { handle.set_gpu_uuid(uuid); });
  };
  EXPECT_THAT(with_uuid(other).error().message(), AllOf(HasSubstr(own), HasSubstr(other)));
  ExpectRefused(with_uuid(""), own);
  EXPECT_EQ(with_uuid(absl::AsciiStrToUpper(own.substr(4))).mismatch_count(), 1);
  if (GpuCount() > 1) ExpectRefused(with_uuid((*VisibleGpus())[1].uuid), "GPU");
}

TEST_P(RawHandles, AHandleIsOpenedOnceForACallAndClosedWhenItIsCancelled) {
  const auto memory = Upload();
  auto stub = Stub();
  grpc::ClientContext context;
  const auto stream = stub.CompareStream(&context);
  v1::CompareStreamRequest request;
  *request.mutable_header() = Header(memory.get());
  for (int i = 0; i < 3; ++i) {
    v1::CompareStreamResponse response;
    ASSERT_TRUE(stream->Write(request) && stream->Read(&response));
    ExpectRight(response.summary(), v1::ROUTE_DEVICE_HANDLE, v1::ROUTE_DEVICE_HANDLE);
    EXPECT_EQ(OpenHandles(), 1);
  }
  // A second call with the same handle must not close it under the first.
  EXPECT_EQ(Compare(ViewPair(memory.get())).mismatch_count(), 1);
  EXPECT_EQ(MapsOurMemory(), std::getenv("CUDASIM") != nullptr);
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(stream->Write(request));
  context.TryCancel();
  EXPECT_TRUE(Eventually([this] { return OpenHandles() == 0; }));
}

INSTANTIATE_TEST_SUITE_P(, RawHandles, testing::Values("cuda"), ParamName);

// What a card does with freed memory is undefined, so these exist only under the emulator.
class FreedHandles : public RawHandles {};

TEST_P(FreedHandles, AStaleHandleIsRefused) {
  const std::string stale = ExportMemory(Upload().get())->handle;
  ExpectRefused(Send([&](auto&, auto& handle) { handle.set_handle(stale); }), "still holds");
}

TEST_P(FreedHandles, MemoryFreedUnderAKernelGivesNoVerdictAndEndsTheServer) {
  auto memory = Upload();
  auto stub = Stub();
  grpc::ClientContext context;
  const auto stream = stub.CompareStream(&context);
  v1::CompareStreamRequest request;
  *request.mutable_header() = Header(memory.get());
  v1::CompareStreamResponse response;
  ASSERT_TRUE(stream->Write(request) && stream->Read(&response));
  memory.reset();
  ASSERT_TRUE(stream->Write(request));
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_EQ(stream->Finish().error_code(), grpc::StatusCode::INTERNAL);
  ASSERT_TRUE(Eventually([this] { return server_->process().HasExited(); }));
  const Finished end = server_->process().Wait();
  EXPECT_EQ(end.status, 2);
  EXPECT_THAT(end.err, HasSubstr("unusable until the server restarts"));
  server_ = nullptr;
}

INSTANTIATE_TEST_SUITE_P(, FreedHandles, testing::ValuesIn(OnlyEmulated()), ParamName);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(FreedHandles);

}  // namespace
}  // namespace tensorcmp
