// The data that the benchmark makes on a GPU is of the kind that it claims, with the right answer.
#include "bench/answer.h"
#include "client/lib/client.h"
#include "tests/support/data.h"

namespace tensorcmp::bench {
namespace {

class GpuPreparation : public BackendTest {
 protected:
  static constexpr int64_t kElements = 4096;

  static Report OnCpu(const Workload& workload) {
    const Workload copy = CopyTo(HostPreparer(), workload).value();
    return MakeLocalClient(MakeCpuBackend())->Compare(copy.pairs, copy.options).value();
  }
};

TEST_P(GpuPreparation, MakesTheHostsKindsOfData) {
  for (const Pairing& pairing : kPairings) {
    for (const Errors errors : ErrorsOf(pairing)) {
      SCOPED_TRACE(absl::StrCat(pairing.name, " ", kErrorNames[static_cast<size_t>(errors)]));
      const Workload made = MakeWorkload(GpuPreparer(), pairing, errors, kElements).value();
      EXPECT_EQ(Locate(made.block.get())->gpu, 0);
      const Report report = OnCpu(made);
      EXPECT_EQ(Answer::Of(made)->Check(report), absl::OkStatus());

      const v1::Summary& got = report.summaries(0);
      const v1::Summary want =
          OnCpu(MakeWorkload(HostPreparer(), pairing, errors, kElements).value()).summaries(0);
      EXPECT_EQ(got.actual_nan_count(), want.actual_nan_count());
      EXPECT_NEAR(got.metrics().rms(), want.metrics().rms(), 0.05 * want.metrics().rms());
      EXPECT_NEAR(got.metrics().cosine(), want.metrics().cosine(), 1e-3);
    }
  }
}

TEST_P(GpuPreparation, AnswersForManyTensorsAndForMasks) {
  const Workload many = MakeWorkload(GpuPreparer(), kPairings[0], Errors::kNans, 300, 7).value();
  EXPECT_EQ(Answer::Of(many)->Check(OnCpu(many)), absl::OkStatus());

  const Workload plain =
      MakeWorkload(GpuPreparer(), kPairings[1], Errors::kNoise, kElements).value();
  const Workload masked = WithCausalMask(plain).value();
  const Report report = OnCpu(masked);
  EXPECT_EQ(report.summaries(0).masked_count(), 16 * (16 * 15 / 2));
  EXPECT_EQ(Answer::Of(masked)->Check(report), absl::OkStatus());
  EXPECT_THAT(Answer::Of(plain)->Check(report), IsInvalid("is wrong"));
}

INSTANTIATE_TEST_SUITE_P(, GpuPreparation, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp::bench
