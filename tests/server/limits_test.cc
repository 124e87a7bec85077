// Each limit, just inside and just past it.
#include "core/limits.h"

#include <grpcpp/generic/generic_stub.h>

#include "core/pass/comparison.h"
#include "tests/server/served.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

class Limits : public Served {
 protected:
  v1::Pair& AddPair() { return *request_.add_pairs() = SmallPair().header(); }

  grpc::Status Call() {
    grpc::ClientContext context;
    return stub_->Compare(&context, request_, &report_);
  }

  grpc::Status CallWithBytes(const std::string& bytes) {
    grpc::GenericStub stub(grpc::CreateChannel(address_, grpc::InsecureChannelCredentials()));
    const grpc::Slice slice(bytes);
    const grpc::ByteBuffer request(&slice, 1);
    grpc::ByteBuffer reply;
    grpc::ClientContext context;
    std::promise<grpc::Status> ended;
    stub.UnaryCall(&context, "/tensorcmp.v1.ComparisonService/Compare", {}, &request, &reply,
                   [&](const grpc::Status& status) { ended.set_value(status); });
    return ended.get_future().get();
  }

  static void ExpectEnd(const grpc::Status& status, grpc::StatusCode code, const char* text) {
    EXPECT_EQ(status.error_code(), code);
    EXPECT_THAT(status.error_message(), HasSubstr(text));
  }

  void TearDown() override {
    EXPECT_EQ(MakeRemoteClient(address_)->Compare(ZeroPair()).value().verdict(), v1::VERDICT_PASS);
  }

  v1::CompareRequest request_;
  Report report_;
};

TEST_F(Limits, MessageSize) {
  v1::Pair& pair = AddPair();
  *pair.mutable_actual() = Data{DType::kU8, std::string((8 << 20) - 100, 'a')}.Inline();
  *pair.mutable_expected() = pair.actual();
  ASSERT_TRUE(Call().ok());
  pair.mutable_actual()->mutable_data()->append(200, 'a');
  ExpectEnd(Call(), grpc::RESOURCE_EXHAUSTED, "16777216");
}

TEST_F(Limits, NoMethodReadsAMessageBeforeItsTokenIsChecked) {
  Restart({.token = "s3cret"});
  for (const char* method : {"Compare", "CompareStream", "GetServerInfo"}) {
    // The call never sends its message, so a server that waited for it would not answer.
    const auto channel = grpc::CreateChannel(address_, grpc::InsecureChannelCredentials());
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
    struct : grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
      void OnDone(const grpc::Status& status) override { ended.set_value(status); }
      std::promise<grpc::Status> ended;
    } call;
    grpc::GenericStub(channel).PrepareBidiStreamingCall(
        &context, absl::StrCat("/tensorcmp.v1.ComparisonService/", method), {}, &call);
    call.StartCall();
    ExpectEnd(call.ended.get_future().get(), grpc::UNAUTHENTICATED, "needs a token");
  }
  Restart({});
}

TEST_F(Limits, ACompressedMessageIsNeverExpanded) {
  AddPair().set_name(std::string(1000, 'n'));
  context_.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  ExpectEnd(stub_->Compare(&context_, request_, &report_), grpc::UNIMPLEMENTED, "gzip");
}

TEST_F(Limits, EntriesAreCountedBeforeTheyAreParsed) {
  std::string empty_pairs;
  for (int i = 0; i < kMaxMessageEntries; ++i) empty_pairs += std::string("\x0a\x00", 2);
  ExpectEnd(CallWithBytes(empty_pairs), grpc::INVALID_ARGUMENT, "has no source");
  ExpectEnd(CallWithBytes(empty_pairs + std::string("\x0a\x00", 2)), grpc::RESOURCE_EXHAUSTED,
            "limit of 1048576 entries");
  AddPair().mutable_actual()->mutable_shape()->mutable_dims()->resize(kMaxMessageEntries, 1);
  ExpectEnd(Call(), grpc::RESOURCE_EXHAUSTED, "entries");
}

TEST_F(Limits, BytesThatAreNoMessageAreNamedAsSuch) {
  for (const char* bytes : {"\x0a\x05zz", "\xff", "\x0a\x03\x12\x01\xff", "\x0b\x0c"}) {
    ExpectEnd(CallWithBytes(bytes), grpc::INVALID_ARGUMENT, "not a tensorcmp.v1.CompareRequest");
  }
}

TEST_F(Limits, ALongNameOrAHighRankIsThatPairsErrorAlone) {
  AddPair().set_name(std::string(kMaxNameBytes, 'n'));
  AddPair().set_name(std::string(kMaxNameBytes - 1, 'n') + "é");
  AddPair().mutable_actual()->mutable_shape()->mutable_dims()->resize(kMaxRank + 1, 1);
  ASSERT_TRUE(Call().ok());
  EXPECT_EQ(report_.summaries(0).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(report_.summaries(1).error().reason(), v1::ERROR_REASON_LIMIT);
  EXPECT_THAT(report_.summaries(1).error().message(), HasSubstr("4097 bytes; the limit is 4096"));
  EXPECT_EQ(report_.summaries(1).name().size(), kMaxNameBytes - 1);
  EXPECT_THAT(report_.summaries(2).error().message(), HasSubstr("65 axes; the limit is 64"));
}

TEST_F(Limits, ListedMismatchesAndOptions) {
  AddPair();
  request_.mutable_options()->set_list_mismatches(kMaxListedPerPair);
  EXPECT_TRUE(Call().ok());
  request_.mutable_options()->set_list_mismatches(kMaxListedPerPair + 1);
  ExpectEnd(Call(), grpc::INVALID_ARGUMENT, "the limit is 16777216");
  request_.clear_options();
  for (int i = 0; i < 1000; ++i) request_.mutable_options()->add_require("mae<1");
  ExpectEnd(Call(), grpc::INVALID_ARGUMENT, "the limit is 4096");
}

TEST_F(Limits, ListingAllStopsAtTheLimitAndSaysSo) {
  if (!kMemoryIsOurs) GTEST_SKIP() << "it would take minutes under a sanitizer";
  int64_t listed = 0;
  v1::Summary summary;
  Comparison comparison(backend_, {[&](const v1::CompareStreamResponse& response) {
                          listed += response.mismatch_batch().mismatches_size();
                          if (response.has_summary()) summary = response.summary();
                          return absl::OkStatus();
                        }});
  const auto pair = std::make_shared<v1::Pair>();
  *pair->mutable_actual() = Data{DType::kU8, std::string(kMaxListedPerPair + 1, 'a')}.Inline();
  *pair->mutable_expected() = Data{DType::kU8, std::string(kMaxListedPerPair + 1, 'b')}.Inline();
  pair->mutable_options()->set_list_all_mismatches(true);
  ASSERT_OK(comparison.Begin(pair));
  ASSERT_OK(comparison.Finish(1));
  EXPECT_EQ(summary.mismatch_count(), kMaxListedPerPair + 1);
  EXPECT_EQ(listed + summary.mismatches_size(), kMaxListedPerPair);
  EXPECT_TRUE(summary.mismatches_shortened());
}

TEST_F(Limits, AUnaryReplyCannotGrowWithoutBound) {
  for (int i = 0; i < 500; ++i) request_.mutable_options()->add_require("mae<1");
  for (int i = 0; i < 3000; ++i) AddPair();
  ExpectEnd(Call(), grpc::RESOURCE_EXHAUSTED, "send fewer pairs, or use CompareStream");
}

TEST_F(Limits, PairsPerCall) {
  Comparison comparison(backend_, {[](const auto&) { return absl::OkStatus(); }});
  const auto header = std::make_shared<v1::CompareStreamRequest>(FromJson<v1::CompareStreamRequest>(
      R"({"header": {"actual": {"missing": {}}, "expected": {"missing": {}}}})"));
  for (int64_t i = 0; i < kMaxPairsPerCall; ++i) ASSERT_OK(comparison.Handle(header));
  EXPECT_THAT(comparison.Handle(header),
              IsError(absl::StatusCode::kResourceExhausted, "limit of 1048576 pairs"));
}

TEST_F(Limits, OurClientSplitsALongRequestIntoCalls) {
  const std::vector<TensorPair> pairs(70'000, TensorPair{"lone", ZeroPair()[0].actual});
  const Report report = MakeRemoteClient(address_)->Compare(pairs).value();
  for (int i = 0; i < 70'000; ++i) ASSERT_EQ(report.summaries(i).pair_id(), i);
}

}  // namespace
}  // namespace tensorcmp
