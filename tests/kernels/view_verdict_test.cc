// A verdict on a strided pair may take the elements in any order, but must take each pair once.
#include <cstring>
#include <random>

#include "kernels/element/encode.h"
#include "kernels/gpu.h"
#include "kernels/reduce/slice.h"
#include "tests/support/backends.h"

namespace tensorcmp {
namespace {

using Shape = std::array<int64_t, 3>;

// A stack of matrices in the backend's own memory, each of which may be transposed.
class Side {
 public:
  Side(DType type, const Shape& shape, bool is_transposed, bool is_on_gpu,
       const std::vector<int>& values)
      : type_(type), memory_{is_on_gpu ? 0 : -1}, host_(SizeBytes(type, std::ssize(values))) {
    const int64_t size = SizeBytes(type), matrix = size * shape[1] * shape[2];
    view_.layout = Layout::Of(static_cast<int>(size), shape,
                              is_transposed ? Shape{matrix, size, size * shape[1]}
                                            : Shape{matrix, size * shape[2], size});
    view_.origin = host_.data();
    for (int64_t i = 0; i < std::ssize(values); ++i) Set(i, values[i]);
    if (!is_on_gpu) return;
    device_ = AllocateOnGpu(0, std::ssize(host_)).value();
    EXPECT_EQ(CopyWithGpu(0, device_.get(), host_.data(), std::ssize(host_)), absl::OkStatus());
    view_.origin = device_.get();
  }

  void Set(int64_t index, double value) {
    const uint64_t bits = type_ == DType::kF64 ? BitCast<uint64_t>(value)
                          : IsFloat(type_)     ? RoundToFloat(Info(type_), value)
                                               : static_cast<uint64_t>(value);
    const int64_t at = view_.layout.OffsetOf(index), size = SizeBytes(type_);
    std::memcpy(&host_[at], &bits, size);
    if (device_ == nullptr) return;
    EXPECT_EQ(CopyWithGpu(0, device_.get() + at, &bits, size), absl::OkStatus());
  }

  void PutInto(Span& span, Role role) const {
    span.data[role] = view_.origin, span.memory[role] = memory_;
    if (!view_.layout.is_dense()) span.strided[role] = &view_;
  }

 private:
  DType type_;
  Memory memory_;
  std::vector<std::byte> host_;
  std::shared_ptr<std::byte> device_;
  StridedArray view_{};
};

class ViewVerdict : public BackendTest {
 protected:
  // The pair takes two spans, which meet in the middle of a row.
  Partial Run(const OperandTypes& types, const Side& actual, const Side& expected, int64_t count) {
    Plan plan = PlanFor(types);
    plan.tolerance = {.base = 1.5}, plan.is_verdict_only = plan.equal_nan = true;
    MetricsTally tally(plan, 0);
    tally.SkipExtrema();
    Span whole{&tally, 0, count};
    actual.PutInto(whole, kActual), expected.PutInto(whole, kExpected);
    const int64_t cut = count / 3 / kTileElements * kTileElements;
    EXPECT_EQ(backend().Run({{PartOf(whole, 0, cut), PartOf(whole, cut, count - cut)}}),
              absl::OkStatus());
    return tally.Total();
  }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

 private:
  std::mt19937 random_{1};
};

// The shapes have short rows, rows of one window, ragged windows, several bands, and rows that are
// longer than a span.
TEST_P(ViewVerdict, TakesEveryPairOnce) {
  using enum DType;
  const bool is_cuda = GetParam() == "cuda";
  const std::vector<OperandTypes> pairings = {
      {{kF64, kF64}}, {{kF32, kF32}}, {{kBf16, kF32}}, {{kI8, kI8}}, {{kF16, kF16}}};
  for (const Shape& shape : std::vector<Shape>{
           {3, 301, 67}, {1, 70, 512}, {2, 9, 2309}, {1, 2, 20'011}, {1, 700, 1030}}) {
    const int64_t count = shape[0] * shape[1] * shape[2];
    if ((is_cuda || kIsSanitized) && count > 100'000) continue;
    std::vector<int> r(count), x(count);
    double squares = 0;
    for (int64_t i = 0; i < count; ++i)
      r[i] = 1 + static_cast<int>(Below(100)), x[i] = r[i] + 1, squares += r[i] * r[i];
    for (const OperandTypes& types : pairings) {
      const int64_t transposed = 1 + Below(3);  // It has a bit for each side.
      SCOPED_TRACE(absl::StrCat(shape[2], " ", Info(types.of[kActual]).name, " ", transposed));
      Side actual(types.of[kActual], shape, (transposed & 1) != 0, is_cuda, x);
      Side expected(types.of[kExpected], shape, (transposed & 2) != 0, is_cuda, r);
      const Partial total = Run(types, actual, expected, count);
      EXPECT_EQ(total.counts[kMismatches], 0);
      if (types.of[kActual] == kF64) {  // It takes the full loop, whose sums are exact here.
        EXPECT_EQ(total.sums[kSumDD], count);
        EXPECT_EQ(total.sums[kSumRR], squares);
      }
      std::vector places = {Below(count), count - 1};
      if (!is_cuda) places.insert(places.end(), {0, shape[2] - 1, count - shape[2], Below(count)});
      for (const int64_t i : places) {
        actual.Set(i, x[i] + 1);
        EXPECT_GT(Run(types, actual, expected, count).counts[kMismatches], 0) << i;
        actual.Set(i, x[i]);
      }
      if (!IsFloat(types.of[kActual]) || is_cuda) continue;
      // These match, which only the full loop can tell.
      for (int64_t i = 0; i < count; i += 1 + Below(9000))
        actual.Set(i, kNotANumber), expected.Set(i, kNotANumber);
      EXPECT_EQ(Run(types, actual, expected, count).counts[kMismatches], 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ViewVerdict, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
