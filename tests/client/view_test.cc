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

// A verdict reads these in the order of either side's memory.
TEST(Views, AVerdictPairsThePermutedElementsRightly) {
  const Dims shape = {3, 70, 20};
  struct Array {
    std::vector<float> memory;
    Tensor tensor;
  };
  // The axes lie in memory in `order`. Each element holds its index, except for `wrong`.
  const auto make = [&](const Dims& order, int64_t wrong) {
    const Dims sorted = DenseStrides(Reordered(shape, order), sizeof(float));
    Dims strides(shape.size());
    for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = sorted[i];
    const Layout layout = Layout::Of(sizeof(float), shape, strides);
    Array array{std::vector<float>(CountOf(shape))};
    for (int64_t i = 0; i < CountOf(shape); ++i) {
      array.memory[layout.OffsetOf(i) / sizeof(float)] = static_cast<float>(i == wrong ? -1 : i);
    }
    array.tensor = ViewHostTensor({DType::kF32, shape, array.memory.data(), strides}).value();
    return array;
  };
  const std::unique_ptr<Client> client = MakeLocalClient();
  Dims first = {0, 1, 2}, second = first;
  do {
    do {
      for (const int64_t wrong : {-1, 1234}) {
        const Array actual = make(first, wrong), expected = make(second, -1);
        const TensorPair pair{"", actual.tensor, expected.tensor};
        EXPECT_EQ(client->SurelyPasses({&pair, 1}, {}, {}), wrong < 0)
            << DimsText(first) << DimsText(second);
      }
    } while (std::ranges::next_permutation(second).found);
  } while (std::ranges::next_permutation(first).found);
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
