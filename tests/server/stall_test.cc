// Clients that keep a slot without using it, and servers that stop.
#include "net/metadata.h"
#include "tests/server/served.h"

namespace tensorcmp {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Stalls : public Served {
 protected:
  void SetUp() override { Restart({.slots = 1, .idle_timeout = 300ms}); }

  static grpc::Status ReadToTheEnd(Stream& stream) {
    for (v1::CompareStreamResponse response; stream.Read(&response);) {
    }
    return stream.Finish();
  }

  static void ExpectTimedOut(const grpc::Status& status) {
    EXPECT_EQ(status.error_code(), grpc::DEADLINE_EXCEEDED);
    EXPECT_THAT(status.error_message(), HasSubstr("300ms for the client to send more"));
  }
};

TEST_F(Stalls, AnIdleStreamLosesItsSlotToTheNextClient) {
  const auto stream = Open();
  stream->WaitForInitialMetadata();
  EXPECT_EQ(MakeRemoteClient(address_)->Compare(ZeroPair()).value().verdict(), v1::VERDICT_PASS);
  ExpectTimedOut(ReadToTheEnd(*stream));
}

TEST_F(Stalls, ATrickleOfBytesIsNoProgress) {
  const auto stream = Open();
  ASSERT_TRUE(stream->Write(FromJson<v1::CompareStreamRequest>(R"({"header": {
      "actual": {"dtype": "DATA_TYPE_U8", "shape": {"dims": [9999]}, "streamed": {}},
      "expected": {"dtype": "DATA_TYPE_U8", "shape": {"dims": [9999]}, "streamed": {}}}})")));
  auto request =
      FromJson<v1::CompareStreamRequest>(R"({"chunk": {"actual": "AA==", "expected": "AA=="}})");
  for (int i = 1; i < 1000 && stream->Write(request); ++i) {
    request.mutable_chunk()->set_first_element(i);
    std::this_thread::sleep_for(20ms);
  }
  EXPECT_LT(request.chunk().first_element(), 999);
  ExpectTimedOut(ReadToTheEnd(*stream));
}

TEST_F(Stalls, AClientThatNeverReadsLosesItsSlot) {
  const auto stream = Open();
  v1::CompareStreamRequest request;
  v1::Pair& pair = *request.mutable_header();
  *pair.mutable_actual() = Data{DType::kU8, std::string(2 << 20, 'a')}.Inline();
  *pair.mutable_expected() = Data{DType::kU8, std::string(2 << 20, 'b')}.Inline();
  pair.mutable_options()->set_list_all_mismatches(true);
  ASSERT_TRUE(stream->Write(request));
  ASSERT_TRUE(Eventually([this] { return backend_.runs > 0 && FreeSlots() == 1; }));
  int64_t listed = 0;
  for (v1::CompareStreamResponse response; stream->Read(&response);) {
    listed += response.mismatch_batch().mismatches_size();
    EXPECT_FALSE(response.has_summary());
  }
  EXPECT_LT(listed, 1 << 20);
  EXPECT_FALSE(stream->Finish().ok());
}

TEST_F(Stalls, AUnaryCallIsAdmittedBeforeItsRequestAndTimesOutWithoutOne) {
  const auto channel = grpc::CreateChannel(address_, grpc::InsecureChannelCredentials());
  const grpc::internal::RpcMethod method("/tensorcmp.v1.ComparisonService/Compare",
                                         grpc::internal::RpcMethod::BIDI_STREAMING);
  using Factory = grpc::internal::ClientReaderWriterFactory<v1::CompareStreamRequest,
                                                            v1::CompareStreamResponse>;
  const std::unique_ptr<Stream> stream(Factory::Create(channel.get(), method, &context_));
  stream->WaitForInitialMetadata();
  EXPECT_TRUE(context_.GetServerInitialMetadata().contains(kAdmittedHeader));
  ExpectTimedOut(ReadToTheEnd(*stream));
}

TEST_F(Stalls, TheServersOwnSlownessIsNotTheClients) {
  backend_.before_run = [](int) {
    std::this_thread::sleep_for(900ms);
    return absl::OkStatus();
  };
  EXPECT_EQ(MakeRemoteClient(address_)->Compare(ZeroPair()).value().verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(backend_.runs, 1);
}

TEST_F(Stalls, HeartbeatsComeOnlyOnRequestAndKeepNoSlot) {
  context_.AddMetadata(kHeartbeatHeader, "10");
  const auto stream = Open();
  v1::CompareStreamResponse response;
  ASSERT_TRUE(stream->Read(&response));
  EXPECT_TRUE(response.has_heartbeat());
  ExpectTimedOut(ReadToTheEnd(*stream));

  grpc::ClientContext plain;
  const auto quiet = stub_->CompareStream(&plain);
  EXPECT_FALSE(quiet->Read(&response));
  ExpectTimedOut(quiet->Finish());
}

using Draining = Served;

TEST_F(Draining, ReportsNotServingRefusesNewCallsAndFinishesAcceptedOnes) {
  const auto stream = Open();
  stream->WaitForInitialMetadata();
  auto drained = std::async([this] { return server_->Drain(); });
  ASSERT_TRUE(Eventually([this] { return !CheckHealth(address_).ok(); }));
  EXPECT_THAT(CheckHealth(address_).message(), HasSubstr("not serving"));
  grpc::ClientContext late;
  v1::CompareResponse reply;
  EXPECT_THAT(stub_->Compare(&late, {}, &reply).error_message(), HasSubstr("is stopping"));
  EXPECT_EQ(drained.wait_for(0s), std::future_status::timeout);

  ASSERT_TRUE(stream->Write(SmallPair()));
  ASSERT_TRUE(stream->Write(FromJson<v1::CompareStreamRequest>(R"({"finish": {"pairCount": 1}})")));
  v1::CompareStreamResponse response;
  ASSERT_TRUE(stream->Read(&response) && stream->Read(&response));
  EXPECT_EQ(response.outcome().verdict(), v1::VERDICT_PASS);
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_TRUE(drained.get());
}

TEST_F(Draining, PastTheDeadlineACallGetsARetryableStatusOfOurs) {
  Restart({.drain_timeout = 50ms});
  const auto stream = Open();
  stream->WaitForInitialMetadata();
  EXPECT_FALSE(server_->Drain());
  server_ = nullptr;
  EXPECT_EQ(stream->Finish().error_code(), grpc::UNAVAILABLE);
  EXPECT_TRUE(context_.GetServerTrailingMetadata().contains(kReleasedTrailer));
}

}  // namespace
}  // namespace tensorcmp
