#include <algorithm>
#include <bit>
#include <cfenv>
#include <vector>

#include "kernels/backend.h"
#include "kernels/cpu/scan.h"
#include "kernels/slice.h"
#include "kernels/status.h"
#include "kernels/workers.h"

namespace tensorcmp {
namespace {

// The program that embeds us may have told its threads to flush subnormal numbers to zero.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

// Lists the slice's first mismatches, reading again only the runs that hold them.
void ListMismatches(const Span& slice, const cpu::SliceResult& result) {
  const Plan& plan = slice.tally->plan();
  int64_t wanted = slice.tally->Reserve(result.partial.counts[kMismatches]);
  for (int64_t tile = 0; tile < cpu::kSliceTiles; ++tile) {
    for (RunMask runs = result.mismatch_runs[tile]; runs != 0 && wanted > 0; runs &= runs - 1) {
      const int64_t start = tile * kTileElements + int64_t{std::countr_zero(runs)} * kRunElements;
      const int64_t end = std::min(start + kRunElements, slice.count);
      for (int64_t i = start; i < end && wanted > 0; ++i) {
        const Element element = LoadElement(plan.types, slice.data, slice.first, i);
        if (!Judge(plan, Decode(plan.types, element)).mismatch) continue;
        slice.tally->List({&element, 1});
        --wanted;
      }
    }
  }
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

  std::string_view name() const override { return "cpu"; }

  std::string description() const override {
    return absl::StrCat(cpu::InstructionSet(), ", ", workers_.count(), " threads");
  }

  absl::Status Run(std::span<const Span> spans) override {
    std::vector<Span> slices;
    for (const Span& span : spans) {
      if (!AllOnHost(span.memory)) {
        return Invalid("the cpu backend cannot read GPU memory; use the cuda backend");
      }
      CutIntoSlices(span, cpu::kSliceTiles, slices);
    }
    std::vector<cpu::SliceResult> results(slices.size());
    workers_.ForEach(slices.size(), [&](size_t i) {
      const DefaultArithmetic arithmetic;
      results[i] = cpu::ScanSlice(slices[i]);
    });
    const DefaultArithmetic arithmetic;
    for (size_t i = 0; i < slices.size(); ++i) {
      slices[i].tally->Add(TileCount(slices[i].count), results[i].partial);
      ListMismatches(slices[i], results[i]);
    }
    return absl::OkStatus();
  }

 private:
  Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace tensorcmp
