// The benchmark's check of its answers can fail.
#include "bench/answer.h"

#include "client/lib/client.h"
#include "tests/support/data.h"

namespace tensorcmp::bench {
namespace {

TEST(BenchAnswer, RefusesAnyWrongFigure) {
  const Workload workload = MakeWorkload(HostPreparer(), kPairings[0], Errors::kNans, 5000).value();
  const Answer answer = Answer::Of(workload).value();
  const Report right = MakeLocalClient()->Compare(workload.pairs, workload.options).value();
  EXPECT_EQ(answer.Check(right), absl::OkStatus());
  const std::vector<std::function<void(v1::Summary&)>> faults = {
      [](v1::Summary& s) { s.set_mismatch_count(s.mismatch_count() + 1); },
      [](v1::Summary& s) { s.mutable_max_ulp()->set_flat_index(s.max_ulp().flat_index() + 1); },
      [](v1::Summary& s) { s.mutable_worst()->set_value(std::nextafter(s.worst().value(), 0)); },
      [](v1::Summary& s) { s.mutable_metrics()->set_rms(s.metrics().rms() * 1.0001); },
      [](v1::Summary& s) { s.clear_metrics(); }};
  for (const auto& fault : faults) {
    Report wrong = right;
    fault(*wrong.mutable_summaries(0));
    EXPECT_THAT(answer.Check(wrong), IsInvalid("is wrong"));
  }
  EXPECT_THAT(answer.Check(Report{}), IsInvalid("missing"));
  EXPECT_THAT(answer.CheckPlainSum(0), IsInvalid("is wrong"));
}

}  // namespace
}  // namespace tensorcmp::bench
