// Strided sources against one index calculation for each element.
#include <algorithm>
#include <numeric>
#include <random>

#include "core/sources/factories.h"
#include "tests/support/backends.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

struct RandomView {
  explicit RandomView(std::mt19937& random) {
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    type = std::array{DType::kU8, DType::kF16, DType::kF32, DType::kI64, DType::kC128}[below(5)];
    shape.resize(1 + below(4));
    for (int64_t& size : shape) size = 1 + below(shape.size() > 2 ? 6 : 90);
    // Axes in any order, each dense, padded (even by odd bytes), reversed or broadcast.
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(3) > 0) std::ranges::shuffle(order, random);
    strides.resize(shape.size());
    int64_t reach = SizeBytes(type);
    origin = below(2) * below(8);
    for (const size_t axis : order) {
      const int64_t step = reach + (below(4) == 0 ? below(9) : 0);
      strides[axis] = below(8) == 0 ? 0 : below(5) == 0 ? -step : step;
      if (strides[axis] < 0) origin += step * (shape[axis] - 1);
      reach = step * shape[axis];
    }
    memory.resize(reach + 8);
    std::ranges::generate(memory, [&] { return static_cast<char>(random()); });
  }

  std::string Element(int64_t index) const {
    int64_t offset = origin;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      offset += index % shape[axis] * strides[axis];
    }
    return memory.substr(offset, SizeBytes(type));
  }

  DType type;
  Dims shape, strides;
  int64_t origin;
  std::string memory;
};

class Strided : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") RequireGpu();
  }

  void ExpectRange(const RandomView& view, int64_t first, int64_t count) const {
    const bool on_gpu = GetParam() == "cuda";
    const auto* start = reinterpret_cast<const std::byte*>(view.memory.data());
    std::shared_ptr<std::byte> copy;
    if (on_gpu) {
      copy = AllocateOnGpu(0, std::ssize(view.memory)).value();
      ASSERT_OK(CopyWithGpu(0, copy.get(), start, std::ssize(view.memory)));
      start = copy.get();
    }
    const auto source = MakeStridedSource(
        view.type, Layout::Of(static_cast<int>(SizeBytes(view.type)), view.shape, view.strides),
        {start + view.origin}, {on_gpu ? 0 : -1});
    std::string expected, got(SizeBytes(view.type, count), '\0');
    for (int64_t i = first; i < first + count; ++i) expected += view.Element(i);
    const Bytes bytes = source->Read(first, count).value();
    if (on_gpu) {
      ASSERT_OK(CopyWithGpu(0, got.data(), bytes.data, std::ssize(got)));
    } else {
      std::memcpy(got.data(), bytes.data, got.size());
    }
    ASSERT_TRUE(got == expected) << DimsText(view.shape) << DimsText(view.strides) << first;
  }
};

TEST_P(Strided, AnyRangeOfAnyViewComesInRowMajorOrder) {
  std::mt19937 random(3);
  for (int round = 0; round < (GetParam() == "cuda" ? 200 : 2000) && !HasFailure(); ++round) {
    const RandomView view(random);
    const int64_t total = ElementCount(view.shape).value();
    const auto first = round % 3 == 0 ? 0 : static_cast<int64_t>(random() % total);
    const auto count =
        round % 3 == 0 ? total : static_cast<int64_t>(1 + random() % (total - first));
    ExpectRange(view, first, count);
  }
}

// The GPU takes these in patches, whose shape depends on how many rows and columns a range has.
TEST_P(Strided, AnyRangeOfTransposedMatricesComesInRowMajorOrder) {
  std::mt19937 random(4);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 48; ++round) {
    const auto [rows, columns] = std::array<std::array<int64_t, 2>, 6>{
        {{300, 16}, {150, 20}, {70, 40}, {70, 70}, {20, 150}, {3, 600}}}[round % 6];
    RandomView view(random);
    view.type = std::array{DType::kU8, DType::kF16, DType::kF32, DType::kI64}[round / 6 % 4];
    const int64_t size = SizeBytes(view.type), column = size * (rows + below(3));
    view.shape = {2, rows, columns + below(3)}, view.origin = size * (rows - 1);
    view.strides = {column * view.shape[2], below(4) == 0 ? -size : size, column};
    view.memory.resize(view.origin + 2 * view.strides[0]);
    std::ranges::generate(view.memory, [&] { return static_cast<char>(random()); });
    const int64_t total = CountOf(view.shape), first = below(total / 8);
    ExpectRange(view, first, total - first - below(total / 8));
  }
}

using Transpose = BackendTest;

TEST_P(Transpose, WholeTilesAndTheirEdgesOnAnyThreads) {
  std::mt19937 random(1);
  std::vector<std::byte> memory(540'000 * 16);
  std::ranges::generate(memory, [&] { return static_cast<std::byte>(random()); });
  for (const DType type : {DType::kU8, DType::kF16, DType::kF32, DType::kI64, DType::kC128}) {
    for (const auto [rows, columns] : {std::pair<int64_t, int64_t>{271, 1531},
                                       {2001, 201},
                                       {3000, 64},
                                       {1 << 17, 3},
                                       {2, 200'003}}) {
      const int64_t size = SizeBytes(type), first = 7, count = rows * columns - 20;
      const Layout layout =
          Layout::Of(static_cast<int>(size), Dims{rows, columns}, Dims{size, rows * size});
      const auto source = MakeStridedSource(type, layout, {memory.data()});
      const Bytes got = source->ReadOn(backend(), first, count).value();
      int64_t wrong = 0;
      for (int64_t i = first; i < first + count; ++i) {
        const std::byte* wanted = &memory[(i % columns * rows + i / columns) * size];
        wrong += std::memcmp(got.data + (i - first) * size, wanted, size) != 0;
      }
      EXPECT_EQ(wrong, 0) << size << " bytes, " << rows << " rows";
      EXPECT_TRUE(AsText(got, count * size) ==
                  AsText(source->Read(first, count).value(), count * size));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Transpose, testing::ValuesIn(BackendNames()), ParamName);
INSTANTIATE_TEST_SUITE_P(, Strided, testing::Values("host", "cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
