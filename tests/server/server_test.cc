// The server and the remote client, in one process.
#include "tests/server/served.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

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
  const auto client = MakeRemoteClient(address_, {.patience = Duration()});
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
  EXPECT_EQ(FreeSlots(), 2);
  grpc::ClientContext second_context, unary_context;
  const auto first = Open(), second = stub_->CompareStream(&second_context);
  ASSERT_TRUE(Eventually([&] { return FreeSlots() == 0; }));

  EXPECT_THAT(MakeRemoteClient(address_, {.patience = Duration()})->Compare(ZeroPair()).status(),
              IsError(absl::StatusCode::kUnavailable, "all 2 slots are in use"));
  v1::CompareResponse response;
  EXPECT_EQ(stub_->Compare(&unary_context, {}, &response).error_code(),
            grpc::StatusCode::UNAVAILABLE);

  auto patient = std::async([this] { return MakeRemoteClient(address_)->Compare(ZeroPair()); });
  EXPECT_EQ(patient.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  context_.TryCancel();
  EXPECT_EQ(patient.get().value().verdict(), v1::VERDICT_PASS);
  second_context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return FreeSlots() == 2; }));
}

TEST_F(Served, AClientFindsARestartedServerAtOnce) {
  const auto client = MakeRemoteClient(address_, {.patience = Duration()});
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
