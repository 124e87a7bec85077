// The stream protocol, without a network.
#include "core/pass/comparison.h"

#include <random>

#include "tests/support/data.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

class Stream {
 public:
  explicit Stream(Backend& backend)
      : comparison_(backend, {[this](const v1::CompareStreamResponse& response) {
                      responses.push_back(response);
                      return absl::OkStatus();
                    }}) {}

  absl::Status Send(const v1::CompareStreamRequest& request) {
    return comparison_.Handle(std::make_shared<v1::CompareStreamRequest>(request));
  }

  // Stops at the first error.
  absl::Status Send(const std::vector<std::string>& requests) {
    for (const std::string& json : requests)
      TENSORCMP_RETURN_IF_ERROR(Send(FromJson<v1::CompareStreamRequest>(json)));
    return comparison_.Flush();
  }

  std::vector<v1::CompareStreamResponse> responses;

 private:
  Comparison comparison_;
};

std::string Streamed(const std::string& type, int64_t count) {
  return absl::StrCat(R"({"dtype": "DATA_TYPE_)", type, R"(", "shape": {"dims": [)", count,
                      R"(]}, "streamed": {}})");
}

std::string Header(const std::string& actual, const std::string& expected) {
  return R"({"header": {"pairId": 7, "name": "y", "actual": )" + actual + R"(, "expected": )" +
         expected + "}}";
}

std::string Finish(int pairs) { return absl::StrCat(R"({"finish": {"pairCount": )", pairs, "}}"); }

// Six i16 elements, in two chunks.
std::string SixHeader() { return Header(Streamed("I16", 6), Streamed("I16", 6)); }
constexpr const char* kFirstHalf = R"({"chunk": {"actual": "AAAAAAAA", "expected": "AAAAAAAA"}})";
constexpr const char* kSecondHalf =
    R"({"chunk": {"firstElement": 3, "actual": "AAAAAAAA", "expected": "AAAAAAAA"}})";

class Chunking : public BackendTest {};

TEST_P(Chunking, NeverChangesASummary) {
  std::mt19937 random(5);
  std::normal_distribution<double> normal;
  std::vector<double> values(45'003);
  for (double& value : values) value = normal(random);
  const Data actual = MakeData(DType::kBf16, values), expected = MakeData(DType::kF64, values);

  // With `largest` 0 both operands are inline. `mixed` leaves expected so.
  const auto summarize = [&](int64_t largest, bool mixed) {
    Stream stream(backend());
    auto header = FromJson<v1::CompareStreamRequest>(
        Header(Streamed("BF16", actual.size()), Streamed("F64", actual.size())));
    header.mutable_header()->mutable_options()->set_rtol(3e-3);
    if (largest == 0) *header.mutable_header()->mutable_actual() = actual.Inline();
    if (mixed) *header.mutable_header()->mutable_expected() = expected.Inline();
    absl::Status status = stream.Send(header);
    for (int64_t first = 0; largest > 0 && first < actual.size();) {
      const int64_t count =
          std::min(static_cast<int64_t>(random() % (largest + 1)), actual.size() - first);
      v1::CompareStreamRequest request;
      v1::Chunk& chunk = *request.mutable_chunk();
      chunk.set_first_element(first);
      chunk.set_actual(actual.bytes.substr(first * 2, count * 2));
      if (!mixed) chunk.set_expected(expected.bytes.substr(first * 8, count * 8));
      status.Update(stream.Send(request));
      if (random() % 2 == 0) status.Update(stream.Send(std::vector<std::string>()));
      first += count;
    }
    status.Update(stream.Send({Finish(1)}));
    EXPECT_EQ(status, absl::OkStatus());
    EXPECT_EQ(stream.responses.at(0).summary().mismatches_size(), 10);
    Report report;
    *report.add_summaries() = stream.responses.at(0).summary();
    return WithoutRoutes(report);
  };
  const std::string whole = summarize(0, true);
  for (const int64_t largest : {7, 3000, 20'000, 50'000}) {
    for (const bool mixed : {false, true}) EXPECT_EQ(summarize(largest, mixed), whole) << largest;
  }
}

INSTANTIATE_TEST_SUITE_P(, Chunking, testing::ValuesIn(BackendNames()), ParamName);

class Protocol : public testing::Test {
 protected:
  std::unique_ptr<Backend> backend_ = MakeCpuBackend();
  Stream stream_{*backend_};
};

TEST_F(Protocol, AnswersAPairAtItsLastChunk) {
  ASSERT_OK(stream_.Send({SixHeader(), kFirstHalf}));
  EXPECT_TRUE(stream_.responses.empty());
  ASSERT_OK(stream_.Send({kSecondHalf}));
  ASSERT_EQ(stream_.responses.size(), 1);
  EXPECT_EQ(stream_.responses[0].summary().pair_id(), 7);
  EXPECT_EQ(stream_.responses[0].summary().verdict(), v1::VERDICT_PASS);
}

TEST_F(Protocol, AnswersDifferentShapesEarlyAndDropsTheirChunks) {
  ASSERT_OK(stream_.Send({Header(Streamed("I16", 6), Streamed("I16", 5))}));
  EXPECT_THAT(stream_.responses.at(0).summary().reasons(), testing::ElementsAre(v1::REASON_SHAPE));
  ASSERT_OK(stream_.Send({kFirstHalf, SixHeader(), kFirstHalf, kSecondHalf, Finish(2)}));
  EXPECT_EQ(stream_.responses.at(1).summary().verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(stream_.responses.at(2).outcome().verdict(), v1::VERDICT_FAIL);
}

TEST_F(Protocol, BadChunksAreThatPairsErrorAndTheCallGoesOn) {
  for (const auto& [chunk, cause] : std::vector<std::pair<std::string, std::string>>{
           {kFirstHalf, "ended after 3 of 6"},
           {kSecondHalf, "element 0 is next"},
           {R"({"chunk": {"actual": "AAAA", "expected": "AAAA"}})", "whole elements"},
           {R"({"chunk": {"actual": "AAAAAAAA"}})", "the same range"},
           {R"({"chunk": {"bound": "AAAA"}})", "not streamed"},
           {R"({"chunk": {"actual": "AAAAAAAAAAAAAAAAAAA=", "expected": "AAAAAAAAAAAAAAAAAAA="}})",
            "has only 6"}}) {
    Stream stream(*backend_);
    ASSERT_OK(stream.Send({SixHeader(), chunk, SixHeader(), kFirstHalf, kSecondHalf, Finish(2)}));
    const v1::Error& error = stream.responses.at(0).summary().error();
    EXPECT_EQ(error.reason(), v1::ERROR_REASON_CHUNK);
    EXPECT_THAT(error.message(), testing::AllOf(HasSubstr("tensor 'y'"), HasSubstr(cause)));
    EXPECT_EQ(stream.responses.at(1).summary().verdict(), v1::VERDICT_PASS);
    EXPECT_EQ(stream.responses.at(2).outcome().verdict(), v1::VERDICT_ERROR);
  }
}

TEST_F(Protocol, AStreamedMaskHasOneBoolForEachElement) {
  for (const std::string& mask : {Streamed("BOOL", 1), Streamed("I32", 6)}) {
    Stream stream(*backend_);
    const std::string six = Streamed("I16", 6);
    ASSERT_OK(stream.Send({Header(six, absl::StrCat(six, R"(, "mask": )", mask))}));
    EXPECT_THAT(stream.responses.at(0).summary().error().message(),
                HasSubstr("a streamed mask must be bool"));
  }
}

TEST_F(Protocol, AReplyThatLacksASummaryOrTheOutcomeIsNoReport) {
  ASSERT_OK(stream_.Send({SixHeader(), kFirstHalf, kSecondHalf, Finish(1)}));
  const auto finish = [&](const std::vector<int>& delivered) {
    ReportBuilder builder;
    for (const int i : delivered) builder.Add(stream_.responses.at(i));
    return builder.Finish(1).status();
  };
  EXPECT_EQ(finish({0, 1}), absl::OkStatus());
  EXPECT_THAT(finish({0}), IsError(absl::StatusCode::kDataLoss, "incomplete"));
  EXPECT_THAT(finish({1}), IsError(absl::StatusCode::kDataLoss, "incomplete"));
}

TEST_F(Protocol, AMalformedCallHasNoOutcome) {
  for (const auto& [requests, cause] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{kFirstHalf}, "before any header"},
           {{"{}"}, "a message is empty"},
           {{Finish(0)}, "no tensors"},
           {{SixHeader(), Finish(2)}, "pair_count 2, but 1"},
           {{SixHeader(), R"({"options": {}})"}, "first message"},
           {{SixHeader(), kFirstHalf, kSecondHalf, kSecondHalf}, "after its last element"},
           {{Header("{}", Streamed("I16", 6))}, "actual has no source"},
           {{R"({"options": {"rule": 99}})"}, "unknown value 99"}}) {
    Stream stream(*backend_);
    EXPECT_THAT(stream.Send(requests), IsInvalid(cause));
    for (const auto& response : stream.responses) EXPECT_FALSE(response.has_outcome());
  }
}

TEST_F(Protocol, RefusesAnUnknownFieldAtAnyDepth) {
  auto request = FromJson<v1::CompareStreamRequest>(SixHeader());
  request.mutable_header()->mutable_actual()->mutable_shape()->mutable_unknown_fields()->AddVarint(
      77, 1);
  EXPECT_THAT(stream_.Send(request), IsInvalid("Shape has the unknown field 77"));
}

TEST_F(Protocol, SendsLongListsInBatchesBeforeTheSummary) {
  v1::CompareStreamRequest request;
  *request.mutable_header()->mutable_actual() = Data{DType::kU8, std::string(2500, 'a')}.Inline();
  *request.mutable_header()->mutable_expected() = Data{DType::kU8, std::string(2500, 'b')}.Inline();
  request.mutable_header()->mutable_options()->set_list_all_mismatches(true);
  ASSERT_OK(stream_.Send(request));
  ASSERT_OK(stream_.Send({Finish(1)}));
  ASSERT_EQ(stream_.responses.size(), 4);
  EXPECT_EQ(stream_.responses[0].mismatch_batch().mismatches_size(), 1000);
  EXPECT_EQ(stream_.responses[1].mismatch_batch().mismatches(0).flat_index(), 1000);
  EXPECT_EQ(stream_.responses[2].summary().mismatches_size(), 500);
}

}  // namespace
}  // namespace tensorcmp
