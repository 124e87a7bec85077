// A server in this process, over a backend that the test controls.
#pragma once

#include <grpcpp/create_channel.h>

#include <atomic>
#include <future>
#include <thread>

#include "client/lib/client.h"
#include "server/server.h"
#include "tests/support/data.h"

namespace tensorcmp {

class WatchedBackend final : public Backend {
 public:
  std::string_view name() const override { return cpu_->name(); }
  std::string description() const override { return ""; }
  absl::Status Run(std::span<const Span> spans) override {
    TENSORCMP_RETURN_IF_ERROR(before_run(++runs));
    return cpu_->Run(spans);
  }

  std::atomic<int> runs = 0;
  std::function<absl::Status(int run)> before_run = [](int) { return absl::OkStatus(); };

 private:
  std::unique_ptr<Backend> cpu_ = MakeCpuBackend();
};

// Zeros, up to an element that cannot be read.
class ZeroSource final : public Source {
 public:
  explicit ZeroSource(int64_t readable) : readable_(readable) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    if (first + count > readable_) return absl::DataLossError("the disk is gone");
    const auto zeros = std::make_shared<std::vector<std::byte>>(count);
    read += count;
    return Bytes{zeros->data(), zeros};
  }

  mutable std::atomic<int64_t> read = 0;

 private:
  int64_t readable_;
};

inline std::vector<TensorPair> ZeroPair() {
  const Tensor zeros{"", DType::kU8, {100}, std::make_shared<ZeroSource>(100)};
  return {{"y", zeros, zeros}};
}

class Served : public testing::Test {
 protected:
  using Stream = grpc::ClientReaderWriter<v1::CompareStreamRequest, v1::CompareStreamResponse>;

  std::unique_ptr<Stream> Open() { return stub_->CompareStream(&context_); }

  static v1::CompareStreamRequest SmallPair() {
    return FromJson<v1::CompareStreamRequest>(
        R"({"header": {"actual": {"values": [1]}, "expected": {"values": [1]}}})");
  }

  // Makes the first batch wait until `release_` is set.
  void HoldFirstRun() {
    backend_.before_run = [this](int run) {
      if (run == 1) {
        started_.set_value();
        release_.get_future().wait();
      }
      return absl::OkStatus();
    };
  }

  // A round trip on the same connection, after which the server has seen what was sent before.
  void LetServerCatchUp() {
    grpc::ClientContext context;
    v1::CompareResponse response;
    EXPECT_FALSE(stub_->Compare(&context, {}, &response).ok());
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }

  void Restart(Settings settings) {
    server_ = nullptr;
    server_ = Server::Start({"127.0.0.1:0"}, backend_, std::move(settings)).value();
    address_ = server_->addresses()[0];
    stub_ = Connect();
  }

  std::unique_ptr<v1::ComparisonService::Stub> Connect() const {
    return v1::ComparisonService::NewStub(
        grpc::CreateChannel(address_, grpc::InsecureChannelCredentials()));
  }

  int64_t FreeSlots() const { return GetServerInfo(address_).value().free_slot_count(); }

  WatchedBackend backend_;
  std::promise<void> started_, release_;
  std::unique_ptr<Server> server_ = Server::Start({"127.0.0.1:0"}, backend_, {.slots = 2}).value();
  std::string address_ = server_->addresses()[0];
  std::unique_ptr<v1::ComparisonService::Stub> stub_ = Connect();
  grpc::ClientContext context_;
};

}  // namespace tensorcmp
