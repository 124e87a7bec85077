// This process as the owner of GPU tensors, and a real server beside it.
#pragma once

#include "client/lib/client.h"
#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {

// After each test, the server must hold no handle and give the right answer.
class GpuFixture : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int64_t kCount = 100'000;
  static constexpr int64_t kBytes = 4 * kCount;
  static constexpr int64_t kWrongIndex = 77'777;
  // Actual starts here in Upload's allocation, and expected follows it. Neither is aligned.
  static constexpr int64_t kStart = 3;

  void SetUp() override;
  void TearDown() override;

  // Replaces the server with one that sees these of our GPUs, in this order.
  void ServeOn(const std::vector<int>& gpus);
  static int GpuCount() { return static_cast<int>(VisibleGpus()->size()); }

  // One allocation with both tensors.
  std::shared_ptr<std::byte> Upload(int gpu = 0) const;
  TensorPair ViewPair(const std::byte* allocation, GpuStream stream = nullptr) const;
  // The same pair in host memory.
  TensorPair HostPair() const;

  v1::Summary Compare(const TensorPair& pair, const RemoteOptions& options = {});
  static void ExpectRight(const v1::Summary& summary, v1::Route actual, v1::Route expected);
  int64_t OpenHandles() { return GetServerInfo(server_->socket())->open_handle_count(); }
  // Whether the server maps another process's GPU memory. Only the emulator shows that.
  bool MapsOurMemory();

  std::string bytes_;
  std::unique_ptr<ServerProcess> server_;
  int served_gpu_ = 0;
};

}  // namespace tensorcmp
