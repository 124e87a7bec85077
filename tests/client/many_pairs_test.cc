// Requests of many small pairs, which the local client spreads over its threads.
#include "bench/data.h"
#include "client/lib/client.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

class ManyPairs : public testing::Test {
 protected:
  // More than one round of groups.
  static constexpr int kPairs = 8300;

  bool SurelyPasses(const std::string& options = "{}") {
    std::vector<DensePair> dense(pairs_.size());
    std::ranges::transform(pairs_, dense.begin(), [](const TensorPair& pair) {
      return DensePair{pair.actual->type, pair.expected->type, pair.actual->source->address(),
                       pair.expected->source->address(), pair.ComparedCount()};
    });
    const bool surely = client_->SurelyPasses(dense, FromJson<v1::Options>(options));
    if (surely) {
      EXPECT_EQ(client_->Compare(pairs_, FromJson<v1::Options>(options))->verdict(),
                v1::VERDICT_PASS);
    }
    return surely;
  }

  const std::unique_ptr<Client> client_ = MakeLocalClient();
  const bench::Workload workload_ = bench::MakeWorkload(bench::HostPreparer(), bench::kPairings[0],
                                                        bench::Errors::kNoise, 5, kPairs)
                                        .value();
  std::vector<TensorPair> pairs_ = workload_.pairs;
};

TEST_F(ManyPairs, GetTheReportOfOneUndividedCall) {
  pairs_[70].actual = pairs_[71].actual;
  pairs_[4000].expected.reset();
  pairs_[8299].options = FromJson<v1::Options>(R"({"atol": -1})");
  const auto options = FromJson<v1::Options>(R"({"require": ["mae<0.1", "total.mae<1"]})");
  int64_t done = 0;
  const Report grouped =
      client_->Compare(pairs_, options, [&](int64_t now, int64_t) { done = now; }).value();
  EXPECT_EQ(done, 5 * (kPairs - 2));
  EXPECT_EQ(grouped.verdict(), v1::VERDICT_ERROR);
  EXPECT_EQ(grouped.summaries(70).verdict(), v1::VERDICT_FAIL);

  // A source that is not simply memory keeps the request together.
  struct Opaque final : Source {
    std::shared_ptr<const Source> inner;
    absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
      return inner->Read(first, count);
    }
  };
  const auto opaque = std::make_shared<Opaque>();
  opaque->inner = std::exchange(pairs_[0].actual->source, opaque);
  EXPECT_TRUE(client_->Compare(pairs_, options)->SerializeAsString() ==
              grouped.SerializeAsString());
}

TEST_F(ManyPairs, AreRefusedAsAWhole) {
  EXPECT_THAT(client_->Compare(pairs_, FromJson<v1::Options>(R"({"ulps": 1})")).status(),
              IsInvalid("does not use ulps"));
  pairs_[8000].options.emplace().set_rule(static_cast<v1::Rule>(99));
  EXPECT_THAT(client_->Compare(pairs_).status(), IsInvalid("unknown value 99"));
}

TEST_F(ManyPairs, SurelyPassOnlyIfNothingCouldFailThem) {
  EXPECT_TRUE(SurelyPasses());
  EXPECT_TRUE(SurelyPasses(R"({"rule": "RULE_ULP", "ulps": 8, "checkDtype": true})"));
  for (const char* options :
       {R"({"rule": "RULE_EXACT"})", R"({"rule": "RULE_BITWISE"})", R"({"require": ["mae<0"]})",
        R"({"require": ["total.mae<0"]})", R"({"atol": -1})", R"({"rule": "RULE_NONE"})",
        R"({"rule": "RULE_DOT_PRODUCT", "ks": 1})", R"({"logits": true})",
        R"({"rule": "RULE_NNFW"})"}) {
    EXPECT_FALSE(SurelyPasses(options)) << options;
  }
  pairs_.back().actual = pairs_[0].actual;
  EXPECT_FALSE(SurelyPasses());
  pairs_.back().actual->type = DType::kI32;
  EXPECT_TRUE(SurelyPasses(R"({"atol": 1e10})"));
  EXPECT_FALSE(SurelyPasses(R"({"atol": 1e10, "checkDtype": true})"));
  pairs_.clear();
  EXPECT_FALSE(SurelyPasses());
}

TEST_F(ManyPairs, DoNotSurelyPassByADefaultAtolThatExceedsTheirData) {
  const std::array<float, 2> values = {0, 1e-6F};
  const auto one = [&](int i) { return *ViewHostTensor({DType::kF32, {1}, &values[i]}); };
  pairs_[5] = {"gradient", one(0), one(1)};
  EXPECT_FALSE(SurelyPasses());
  EXPECT_TRUE(SurelyPasses(R"({"atol": 1e-5})"));
}

}  // namespace
}  // namespace tensorcmp
