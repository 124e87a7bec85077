#include "client/lib/client.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

TEST(Views, DenseElementsAreReadInPlaceWhateverTheirStridesSay) {
  const std::array<float, 6> values{};
  const auto address = [&](const Dims& shape, const Dims& strides) -> const void* {
    return ViewHostTensor({DType::kF32, shape, values.data(), strides})->source->address();
  };
  EXPECT_EQ(address({2, 3}, {}), values.data());
  EXPECT_EQ(address({2, 1, 3}, {12, 999, 4}), values.data());
  EXPECT_EQ(address({}, {}), values.data());
  EXPECT_EQ(address({3, 2}, {4, 12}), nullptr);
}

TEST(Views, ImpossibleOnesAreRefused) {
  const float value = 0;
  EXPECT_THAT(ViewHostTensor({DType::kF32, {1}}).status(), IsInvalid("null"));
  EXPECT_THAT(ViewHostTensor({DType::kF32, {1, 1}, &value, {4}}).status(), IsInvalid("do not fit"));
  EXPECT_THAT(ViewHostTensor({DType::kF32, {5}, &value, {int64_t{1} << 62}}).status(),
              IsInvalid("outside all memory"));
  EXPECT_THAT(ViewHostTensor({DType::kF32, {-1}, &value}).status(), IsInvalid("negative"));
  // Frameworks give an empty tensor no address, and it needs no GPU.
  ASSERT_OK(ViewGpuTensor({DType::kF32, {0, 3}}, nullptr).status());
}

}  // namespace
}  // namespace tensorcmp
