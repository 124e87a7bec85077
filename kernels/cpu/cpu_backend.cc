#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <vector>

#include "base/arithmetic.h"
#include "base/status.h"
#include "kernels/backend.h"
#include "kernels/cpu/scan.h"
#include "kernels/reduce/slice.h"
#include "kernels/rules/general.h"
#include "kernels/workers.h"

namespace tensorcmp {
namespace {

// The best that any thread has found in one span so far. It only saves the others work.
class Seeds {
 public:
  Thresholds For(const Span& slice) {
    Thresholds thresholds = slice.tally->thresholds();
    const std::scoped_lock lock(mutex_);
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const auto& [value, element] = best_.extrema[kind];
      thresholds[kind] =
          std::max(thresholds[kind], element.index < slice.first ? value : JustBelow(value));
    }
    return thresholds;
  }

  void Offer(const Partial& partial) {
    const std::scoped_lock lock(mutex_);
    best_ = Merge(best_, partial);
  }

 private:
  std::mutex mutex_;  // Guards the best.
  Partial best_;
};

// Lists the slice's first mismatches, reading again only the runs that hold them.
void ListMismatches(const Span& slice, const cpu::SliceResult& result) {
  const Plan& plan = slice.tally->plan();
  int64_t wanted = slice.tally->Reserve(result.partial.counts[kMismatches]);
  for (int64_t tile = 0; tile < cpu::kSliceTiles && wanted > 0; ++tile) {
    for (RunMask runs = result.mismatch_runs[tile]; runs != 0 && wanted > 0; runs &= runs - 1) {
      const int64_t start = tile * kTileElements + int64_t{std::countr_zero(runs)} * kRunElements;
      const int64_t end = std::min(start + kRunElements, slice.count);
      for (int64_t i = start; i < end && wanted > 0; ++i) {
        const GeneralValues g = ValuesAt(plan, slice.data, i);
        const Judgement judgement = plan.is_general ? JudgeGeneral(plan, g) : Judge(plan, g.whole);
        if (!judgement.mismatch || IsMasked(plan, slice.data, i, g.whole)) continue;
        const Element element = plan.is_general
                                    ? LoadGeneral(plan, slice.data, slice.first, i)
                                    : LoadElement(plan.types, slice.data, slice.first, i);
        slice.tally->List({&element, 1});
        --wanted;
      }
    }
  }
}

// Small slices share a task. The last start is the end.
std::vector<size_t> TaskStarts(std::span<const Span> slices) {
  constexpr int64_t kLeastElements = 2 * kTileElements;
  std::vector<size_t> starts = {0};
  int64_t elements = 0;
  for (size_t i = 0; i < slices.size(); ++i) {
    elements += std::max<int64_t>(slices[i].count, kRunElements);
    if (elements < kLeastElements && i + 1 < slices.size()) continue;
    starts.push_back(i + 1);
    elements = 0;
  }
  return starts;
}

absl::Status CheckOnHost(const Span& span) {
  if (AllOnHost(span.memory)) return absl::OkStatus();
  return Invalid("the cpu backend cannot read GPU memory; use the cuda backend");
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
    slices.reserve(spans.size());
    std::deque<Seeds> seeds;
    std::vector<Seeds*> seeds_of;  // Null for a span's only slice.
    for (const Span& span : spans) {
      TENSORCMP_RETURN_IF_ERROR(CheckOnHost(span));
      CutIntoSlices(span, cpu::kSliceTiles, slices);
      const bool has_several = slices.size() > seeds_of.size() + 1;
      seeds_of.resize(slices.size(), has_several ? &seeds.emplace_back() : nullptr);
    }
    std::vector<cpu::SliceResult> results(slices.size());
    std::vector<cpu::SliceRows> rows(slices.size());
    const std::vector<size_t> starts = TaskStarts(slices);
    workers_.ForEach(starts.size() - 1, [&](size_t task) {
      for (size_t i = starts[task]; i < starts[task + 1]; ++i) {
        Seeds* const shared = seeds_of[i];
        const auto scan =
            slices[i].tally->plan().is_general ? cpu::ScanGeneralSlice : cpu::ScanSlice;
        results[i] = scan(
            slices[i], shared != nullptr ? shared->For(slices[i]) : slices[i].tally->thresholds());
        if (shared != nullptr) shared->Offer(results[i].partial);
        if (slices[i].tally->rows() != nullptr) rows[i] = cpu::ScoreSlice(slices[i]);
      }
    });
    const DefaultArithmetic arithmetic;
    for (size_t i = 0; i < slices.size(); ++i) {
      slices[i].tally->Add(TileCount(slices[i].count), results[i].partial);
      ListMismatches(slices[i], results[i]);
      if (RowTally* tally = slices[i].tally->rows()) {
        tally->Add(slices[i].count, rows[i].tiles.data(), rows[i].scores.data());
      }
    }
    return absl::OkStatus();
  }

  absl::Status ScanErrors(const Span& span, const ErrorScanParams& params,
                          const VisitPiece& visit) override {
    TENSORCMP_RETURN_IF_ERROR(CheckOnHost(span));
    workers_.ForEach((span.count + kPieceElements - 1) / kPieceElements, [&](size_t task) {
      const Span piece = PartOf(span, static_cast<int64_t>(task) * kPieceElements, kPieceElements);
      cpu::PieceMarks marks;
      visit({piece.first,
             static_cast<int>(piece.count),
             {marks[0].data(), marks[1].data()},
             cpu::ScanPieceErrors(piece, params, marks)});
    });
    return absl::OkStatus();
  }

  void ForEach(size_t tasks, const std::function<void(size_t)>& task) override {
    workers_.ForEach(tasks, task);
  }

 private:
  Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace tensorcmp
