// One huge pair goes to the server in several calls.
#include <random>

#include "client/remote/split_pair.h"
#include "tests/server/served.h"

namespace tensorcmp {
namespace {

class HugePair : public Served {
 protected:
  // Four whole parts and a short one. The wide types keep the elements few.
  static constexpr int64_t kColumns = 1001, kRows = kLeastSplitBytes / 16 / kColumns + 40;

  HugePair() : values_(kRows * kColumns + kRepeat) {
    std::mt19937 random(1);
    for (int64_t i = 0; i < kRepeat; ++i) values_[i] = std::normal_distribution<double>()(random);
    for (size_t at = kRepeat; at < values_.size(); at += kRepeat) {
      std::memcpy(&values_[at], values_.data(),
                  std::min<size_t>(kRepeat, values_.size() - at) * sizeof(double));
    }
    for (int i = 1; i < 9; ++i) values_[i * (values_.size() / 9)] += i % 5;
    values_[kRows * kColumns - 7] = kNotANumber;
    const auto view = [&](int64_t first) {
      return ViewHostTensor({DType::kF64, {kRows, kColumns}, &values_[first]}).value();
    };
    pairs_ = {{"small", ScalarTensor(1), ScalarTensor(2)}, {"huge", view(0), view(kRepeat)}};
  }

  static constexpr int64_t kRepeat = 4099;
  std::vector<double> values_;
  std::vector<TensorPair> pairs_;
};

TEST_F(HugePair, TakesSeveralCallsAndGivesTheReportOfOne) {
  const auto options = FromJson<v1::Options>(R"({"require": ["cosine>0.5", "total.mae<1"]})");
  const Report whole = MakeRemoteClient(address_, {.streams = 1})->Compare(pairs_, options).value();
  EXPECT_EQ(whole.summaries(1).mismatches_size(), 10);

  // The first call's first batch is held until another call has taken the second slot.
  backend_.runs = 0;
  HoldFirstRun();
  auto split = std::async([&] { return MakeRemoteClient(address_)->Compare(pairs_, options); });
  EXPECT_TRUE(Eventually([&] { return backend_.runs > 1; }));
  release_.set_value();
  EXPECT_EQ(split.get().value().DebugString(), whole.DebugString());
}

TEST_F(HugePair, IsSentWholeIfItsPartsAreRefused) {
  backend_.before_run = [](int run) {
    return run == 1 ? Invalid("unknown field") : absl::OkStatus();
  };
  const Report report = MakeRemoteClient(address_)->Compare(pairs_).value();
  EXPECT_EQ(WithoutRoutes(report), WithoutRoutes(MakeLocalClient()->Compare(pairs_).value()));
}

}  // namespace
}  // namespace tensorcmp
