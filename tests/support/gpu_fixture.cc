#include "tests/support/gpu_fixture.h"

#include <numeric>

#include "absl/strings/str_join.h"

namespace tensorcmp {

void GpuFixture::SetUp() {
  RequireGpu();
  if (IsSkipped() || HasFailure()) return;
  std::vector<double> values(kCount);
  std::iota(values.begin(), values.end(), 1);
  const std::string expected = MakeData(DType::kF32, values).bytes;
  values[kWrongIndex] += 8;
  bytes_ = std::string(kStart, 'x') + MakeData(DType::kF32, values).bytes + expected;
  server_ = std::make_unique<ServerProcess>("cuda");
}

void GpuFixture::TearDown() {
  if (server_ == nullptr) return;
  EXPECT_TRUE(Eventually([this] { return OpenHandles() == 0; }));
  EXPECT_FALSE(MapsOurMemory());
  const auto memory = Upload(served_gpu_);
  ExpectRight(Compare(ViewPair(memory.get())), v1::ROUTE_DEVICE_HANDLE, v1::ROUTE_DEVICE_HANDLE);
  // No waiting here: the handle is closed before the status is sent.
  EXPECT_FALSE(MapsOurMemory());
  EXPECT_EQ(OpenHandles(), 0);
}

void GpuFixture::ServeOn(const std::vector<int>& gpus) {
  // The emulator takes only numbers, and on a real machine ours may be renumbered already.
  const std::string list = absl::StrJoin(gpus, ",", [](std::string* out, int gpu) {
    *out += std::getenv("CUDASIM") != nullptr ? std::to_string(gpu) : (*VisibleGpus())[gpu].uuid;
  });
  server_ = std::make_unique<ServerProcess>("cuda", Arguments{"CUDA_VISIBLE_DEVICES=" + list});
  served_gpu_ = gpus[0];
}

std::shared_ptr<std::byte> GpuFixture::Upload(int gpu) const {
  std::shared_ptr<std::byte> memory = AllocateOnGpu(gpu, std::ssize(bytes_)).value();
  EXPECT_EQ(CopyWithGpu(gpu, memory.get(), bytes_.data(), std::ssize(bytes_)), absl::OkStatus());
  return memory;
}

TensorPair GpuFixture::ViewPair(const std::byte* allocation, GpuStream stream) const {
  return {"y", ViewGpuTensor({DType::kF32, {kCount}, allocation + kStart}, stream).value(),
          ViewGpuTensor({DType::kF32, {kCount}, allocation + kStart + kBytes}, stream).value()};
}

TensorPair GpuFixture::HostPair() const {
  return {"y", ViewHostTensor({DType::kF32, {kCount}, &bytes_[kStart]}).value(),
          ViewHostTensor({DType::kF32, {kCount}, &bytes_[kStart + kBytes]}).value()};
}

v1::Summary GpuFixture::Compare(const TensorPair& pair, const RemoteOptions& options) {
  return MakeRemoteClient(server_->socket(), options)->Compare({&pair, 1}).value().summaries(0);
}

void GpuFixture::ExpectRight(const v1::Summary& summary, v1::Route actual, v1::Route expected) {
  EXPECT_EQ(summary.error().message(), "");
  EXPECT_EQ(summary.finite_count(), kCount);
  EXPECT_EQ(summary.mismatch_count(), 1);
  EXPECT_EQ(summary.max_abs().flat_index(), kWrongIndex);
  EXPECT_EQ(summary.max_abs().value(), 8);
  EXPECT_EQ(summary.actual_route(), actual) << absl::StrJoin(summary.fallbacks(), "\n");
  EXPECT_EQ(summary.expected_route(), expected);
}

bool GpuFixture::MapsOurMemory() {
  return server_->ProcFile("maps").find("memfd:cudasim") != std::string::npos;
}

}  // namespace tensorcmp
