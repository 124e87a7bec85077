#include <gtest/gtest-spi.h>

#include "client/gtest/matchers.h"
#include "tests/support/backends.h"

namespace tensorcmp {
namespace {

using testing::Not;

static_assert(DTypeOf<int8_t>() == DType::kI8 && DTypeOf<uint64_t>() == DType::kU64);
static_assert(DTypeOf<bool>() == DType::kBool && DTypeOf<std::complex<float>>() == DType::kC64);

constexpr std::array<float, 4> kOutput = {1, 2, 3, 4.5};
constexpr std::array<double, 4> kReference = {1, 2, 3, 4};

TEST(Matcher, TakesRangesAndOptions) {
  v1::Options options;
  options.set_atol(0.5);
  EXPECT_THAT(std::vector(kOutput.begin(), kOutput.end()), MatchesTensor(kReference, options));
  EXPECT_THAT(kOutput, Not(MatchesTensor(kReference)));
  EXPECT_THAT(OnHost(kOutput, {2, 2}), Not(MatchesTensor(kOutput)));
}

TEST(Matcher, PrintsTheReport) {
  EXPECT_NONFATAL_FAILURE(
      EXPECT_THAT(OnHost(kOutput, {2, 2}), MatchesTensor(OnHost(kReference, {2, 2}))),
      "0.5 at [1, 1]: actual 4.5, expected 4");
}

TEST(Matcher, FailsEvenUnderNotIfItCannotCompare) {
  v1::Options options;
  options.set_atol(-1);
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(kOutput, Not(MatchesTensor(kOutput, options))), "atol is -1");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(OnHost(kOutput, {5}), Not(MatchesTensor(kOutput))),
                          "20 bytes");
}

TEST(Matcher, TakesABoundAndAClient) {
  v1::Options options;
  options.set_rule(v1::RULE_DOT_PRODUCT);
  options.set_ks(8);
  const std::array<double, 4> loose = {1, 1, 1, 1e7};
  const std::unique_ptr<Client> client = MakeLocalClient(MakeCpuBackend(1));
  EXPECT_THAT(kOutput, MatchesTensor(kReference, options).WithBound(loose).Through(*client));
  EXPECT_THAT(kOutput, Not(MatchesTensor(kReference, options).WithBound(kReference)));
}

TEST(Matcher, AutoNeedsNoToleranceAndTakesAPrecisionOrABaseline) {
  const std::array<float, 4> near = {1, 2, 3, 4.001}, good = {1, 2.001, 3, 4};
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(near, MatchesAuto(kReference)), "f32 rounding explains");
  EXPECT_THAT(near, MatchesAuto(kReference, "tf32"));
  EXPECT_THAT(near, MatchesAuto(kReference).WithBaseline(good));
  EXPECT_THAT(kOutput, Not(MatchesAuto(kReference).WithBaseline(good)));
}

TEST(Matcher, TakesAMask) {
  const std::array first_column = {true, false};
  EXPECT_THAT(OnHost(kOutput, {2, 2}),
              MatchesTensor(OnHost(kReference, {2, 2})).WithMask(first_column));
  EXPECT_THAT(kOutput, Not(MatchesTensor(kReference).WithMask(std::array{0, 0, 0, 1})));
}

class DeviceMatcher : public BackendTest {};

TEST_P(DeviceMatcher, ReadsGpuMemory) {
  const std::shared_ptr<std::byte> memory = AllocateOnGpu(0, 16).value();
  ASSERT_OK(CopyWithGpu(0, memory.get(), kOutput.data(), 16));
  const auto* pointer = reinterpret_cast<const float*>(memory.get());
  EXPECT_THAT(OnGpu(pointer, {4}), MatchesTensor(kOutput));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(OnGpu(pointer, {4}, nullptr), MatchesTensor(kReference)),
                          "at [3]: actual 4.5");
}

INSTANTIATE_TEST_SUITE_P(, DeviceMatcher, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
