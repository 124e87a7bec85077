// The CPU backend against a plain SIMD read on the same threads.
#include <atomic>

#include "bench/rows.h"
#include "kernels/workers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/cpu_rows.cc"
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::bench::HWY_NAMESPACE {

// It reads two places at once, as a comparison does, which is faster than one.
uint32_t SumWords(const uint32_t* first, const uint32_t* second, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint32_t, 16> words;
  auto a = hn::Zero(words), b = a;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(words)) {
    a = hn::Add(a, hn::LoadU(words, first + i));
    b = hn::Add(b, hn::LoadU(words, second + i));
  }
  return hn::ReduceSum(words, hn::Add(a, b));
}

}  // namespace tensorcmp::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::bench {
namespace {

HWY_EXPORT(SumWords);

constexpr int64_t kPieceWords = 1 << 16;

Contender PlainRead(const Case& c) {
  const auto job = [c, workers = std::make_shared<Workers>(0)]() -> absl::StatusOr<double> {
    const auto* words = reinterpret_cast<const uint32_t*>(c.workload.block.get());
    const int64_t half = c.workload.size_bytes / 8;
    std::atomic<uint32_t> sum = 0;
    const Stopwatch stopwatch;
    workers->ForEach((half + kPieceWords - 1) / kPieceWords, [&](size_t piece) {
      const auto at = static_cast<int64_t>(piece) * kPieceWords;
      sum += HWY_DYNAMIC_DISPATCH(SumWords)(words + at, words + half + at,
                                            std::min(kPieceWords, half - at));
    });
    const double seconds = stopwatch.seconds();
    TENSORCMP_RETURN_IF_ERROR(c.answer->CheckPlainSum(sum));
    return seconds;
  };
  return {"a plain read", job, c.bytes()};
}

}  // namespace

void AddCpuRows(const Settings& settings) {
  AddRows({.name = "cpu",
           .usual_log2_size = 26,
           .client = MakeLocalClient(MakeCpuBackend()),
           .preparer = &HostPreparer(),
           .limit = PlainRead,
           .targets = &Pairing::cpu},
          settings);
}

}  // namespace tensorcmp::bench
#endif
