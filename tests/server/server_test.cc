// The server and the remote client, in one process, over a backend that the test controls.
#include "server/server.h"

#include <grpcpp/create_channel.h>

#include <atomic>
#include <future>
#include <thread>

#include "client/lib/client.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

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

std::vector<TensorPair> ZeroPair() {
  const Tensor zeros{"", DType::kU8, {100}, std::make_shared<ZeroSource>(100)};
  return {{"y", zeros, zeros}};
}

class Served : public testing::Test {
 protected:
  using Stream = grpc::ClientReaderWriter<v1::CompareStreamRequest, v1::CompareStreamResponse>;

  std::unique_ptr<Stream> Open() { return stub_.CompareStream(&context_); }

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
    EXPECT_FALSE(stub_.Compare(&context, {}, &response).ok());
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }

  WatchedBackend backend_;
  std::promise<void> started_, release_;
  std::unique_ptr<Server> server_ = Server::Start({"127.0.0.1:0"}, backend_, {.slots = 2}).value();
  std::string address_ = server_->addresses()[0];
  v1::ComparisonService::Stub stub_{
      grpc::CreateChannel(address_, grpc::InsecureChannelCredentials())};
  grpc::ClientContext context_;
};

TEST_F(Served, SendsEachSummaryWithoutWaitingForMoreInput) {
  const auto stream = Open();
  v1::CompareStreamResponse response;
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(stream->Write(SmallPair()));
    ASSERT_TRUE(stream->Read(&response));
    EXPECT_EQ(response.summary().verdict(), v1::VERDICT_PASS);
  }
  stream->WritesDone();
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_EQ(stream->Finish().error_code(), grpc::StatusCode::ABORTED);
}

TEST_F(Served, RefusesAMalformedCallWhileTheClientIsStillOpen) {
  const auto stream = Open();
  ASSERT_TRUE(stream->Write({}));
  v1::CompareStreamResponse response;
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_EQ(stream->Finish().error_code(), grpc::StatusCode::INVALID_ARGUMENT);
}

TEST_F(Served, GathersWaitingPairsIntoBatches) {
  HoldFirstRun();
  const auto stream = Open();
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(stream->Write(SmallPair()));
  LetServerCatchUp();
  release_.set_value();
  v1::CompareStreamResponse response;
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(stream->Read(&response));
  EXPECT_LT(backend_.runs, 100);
  context_.TryCancel();
}

TEST_F(Served, CancellingDropsTheWorkThatWasWaiting) {
  HoldFirstRun();
  const auto stream = Open();
  // Listing every mismatch makes this one message several batches.
  v1::CompareStreamRequest request;
  *request.mutable_header()->mutable_actual() =
      Data{DType::kU8, std::string(3 << 20, 'a')}.Inline();
  *request.mutable_header()->mutable_expected() = request.header().actual();
  request.mutable_header()->mutable_options()->set_list_all_mismatches(true);
  ASSERT_TRUE(stream->Write(request));
  started_.get_future().wait();
  context_.TryCancel();
  LetServerCatchUp();
  release_.set_value();
  EXPECT_EQ(stream->Finish().error_code(), grpc::StatusCode::CANCELLED);
  server_.reset();  // Waits for the call's end.
  EXPECT_EQ(backend_.runs, 1);
}

TEST_F(Served, ABackendsFaultEndsTheCallWithNoVerdict) {
  backend_.before_run = [](int run) {
    return run == 1 ? absl::UnavailableError("out of GPU memory") : absl::OkStatus();
  };
  const Tensor tensor{"", DType::kU8, {40 << 20}, std::make_shared<ZeroSource>(40 << 20)};
  const std::vector<TensorPair> pairs = {{"y", tensor, tensor}};
  const auto client = MakeRemoteClient(address_, {.patience = {}});
  EXPECT_THAT(client->Compare(pairs).status(),
              IsError(absl::StatusCode::kUnavailable, "out of GPU memory"));
  EXPECT_EQ(client->Compare(pairs).value().verdict(), v1::VERDICT_PASS);
}

TEST_F(Served, TheClientTriesAgainWhileTheGpuIsOutOfMemory) {
  backend_.before_run = [](int run) {
    return run < 3 ? absl::UnavailableError("out of GPU memory") : absl::OkStatus();
  };
  EXPECT_EQ(MakeRemoteClient(address_)->Compare(ZeroPair()).value().verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(backend_.runs, 3);
}

TEST_F(Served, AFullServerRefusesAtOnceAndStillDescribesItself) {
  const auto free_slots = [this] { return GetServerInfo(address_)->free_slot_count(); };
  EXPECT_EQ(free_slots(), 2);
  grpc::ClientContext second_context, unary_context;
  const auto first = Open(), second = stub_.CompareStream(&second_context);
  ASSERT_TRUE(Eventually([&] { return free_slots() == 0; }));

  EXPECT_THAT(MakeRemoteClient(address_, {.patience = {}})->Compare(ZeroPair()).status(),
              IsError(absl::StatusCode::kUnavailable, "all 2 slots are in use"));
  v1::CompareResponse response;
  EXPECT_EQ(stub_.Compare(&unary_context, {}, &response).error_code(),
            grpc::StatusCode::UNAVAILABLE);

  auto patient = std::async([this] { return MakeRemoteClient(address_)->Compare(ZeroPair()); });
  EXPECT_EQ(patient.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  context_.TryCancel();
  EXPECT_EQ(patient.get().value().verdict(), v1::VERDICT_PASS);
  second_context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return free_slots() == 2; }));
}

TEST_F(Served, AClientFindsARestartedServerAtOnce) {
  const auto client = MakeRemoteClient(address_);
  ASSERT_OK(client->Compare(ZeroPair()).status());
  server_.reset();
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(absl::IsUnavailable(client->Compare(ZeroPair()).status()));
  server_ = Server::Start({address_}, backend_).value();
  ASSERT_OK(client->Compare(ZeroPair()).status());
}

TEST_F(Served, BothClientsGiveTheSameReport) {
  const std::vector<float> ones(2500, 1), twos(2500, 2);
  const Tensor one = ViewTensor(DType::kF32, {50, 50}, std::as_bytes(std::span(ones))).value();
  const Tensor two = ViewTensor(DType::kF32, {50, 50}, std::as_bytes(std::span(twos))).value();
  const Tensor empty = ViewTensor(DType::kF32, {0}, {}).value();
  const Tensor broken{"", DType::kU8, {20 << 20}, std::make_shared<ZeroSource>(10 << 20)};
  const std::vector<TensorPair> pairs = {{"wrong", one, two},     {"unreadable", broken, broken},
                                         {"lone", one},           {"shape", one, empty},
                                         {"empty", empty, empty}, {"bad\xff", one, one}};
  const auto options = FromJson<v1::Options>(R"({"listAllMismatches": true})");
  const Report remote = MakeRemoteClient(address_)->Compare(pairs, options).value();
  EXPECT_EQ(WithoutRoutes(remote),
            WithoutRoutes(MakeLocalClient()->Compare(pairs, options).value()));
  EXPECT_THAT(remote.summaries(0).mismatches(2499).index(), testing::ElementsAre(49, 49));
  EXPECT_EQ(remote.summaries(1).error().reason(), v1::ERROR_REASON_READ);
  EXPECT_THAT(remote.summaries(1).error().message(), HasSubstr("actual: the disk is gone"));
  EXPECT_EQ(remote.summaries(5).name(), R"(bad\xff)");
}

TEST_F(Served, TheClientSkipsAheadAfterAnEarlySummary) {
  constexpr int64_t kCount = int64_t{1} << 32;
  const auto source = std::make_shared<ZeroSource>(kCount);
  const std::vector<TensorPair> pairs = {
      {"y", Tensor{"", DType::kU8, {kCount}, source}, Tensor{"", DType::kI8, {kCount}, source}}};
  const Report report = MakeRemoteClient(address_)
                            ->Compare(pairs, FromJson<v1::Options>(R"({"checkDtype": true})"))
                            .value();
  EXPECT_THAT(report.summaries(0).reasons(), testing::ElementsAre(v1::REASON_DTYPE));
  EXPECT_LT(source->read, kCount);
}

}  // namespace
}  // namespace tensorcmp
