#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "kernels/backend.h"
#include "kernels/cpu/reduce.h"
#include "kernels/cpu/scan.h"
#include "kernels/cpu/verdict_scan.h"
#include "kernels/cpu/verdict_views.h"
#include "kernels/cpu/views.h"
#include "kernels/reduce/slice.h"
#include "kernels/rules/general.h"
#include "kernels/workers.h"

namespace tensorcmp {
namespace {

// Threads share the best extrema that they have found in a pair. That only saves work.
class Seeds {
 public:
  Thresholds For(const Span& slice) {
    Thresholds thresholds = MetricsOf(slice).thresholds();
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

  bool has_mismatch() {
    const std::scoped_lock lock(mutex_);
    return best_.counts[kMismatches] > 0;
  }

 private:
  std::mutex mutex_;
  Partial best_ ABSL_GUARDED_BY(mutex_);
};

// Lists the slice's first mismatches, reading again only the runs that hold them.
void ListMismatches(const Span& slice, const cpu::SliceResult& result) {
  const Plan& plan = slice.tally->plan();
  int64_t wanted = MetricsOf(slice).Reserve(result.partial.counts[kMismatches]);
  cpu::PatchBuffers buffers;
  for (int64_t tile = 0; tile < TileCount(slice.count) && wanted > 0; ++tile) {
    for (RunMask runs = result.mismatch_runs[tile]; runs != 0 && wanted > 0; runs &= runs - 1) {
      const int64_t start = tile * kTileElements + int64_t{std::countr_zero(runs)} * kRunElements;
      Span run = PartOf(slice, start, std::min<int64_t>(kRunElements, slice.count - start));
      buffers.Begin({run.first, run.count});
      run = buffers.Dense(run);
      for (int64_t i = 0; i < run.count && wanted > 0; ++i) {
        Element element;
        if (!IsMismatch(plan, run.data, run.first, i, element)) continue;
        MetricsOf(slice).List({&element, 1});
        --wanted;
      }
    }
  }
}

// Slices stay short if a second reduction is to find their bytes in the cache, or if the threads
// would get too few each to end together.
int64_t SliceTilesFor(std::span<const Span> spans, int threads) {
  constexpr int kLeastSlicesPerThread = 16;
  int64_t tiles = 0;
  for (size_t i = 0; i < spans.size(); ++i) {
    const bool shares = i > 0 && ShareOperand(spans[i - 1], spans[i]);
    if (shares || !spans[i].tally->is_metrics()) return cpu::kSliceTiles;
    tiles += spans[i].count / kTileElements;
  }
  const auto even = static_cast<int64_t>(std::bit_floor<uint64_t>(tiles / threads));
  return std::clamp<int64_t>(even / kLeastSlicesPerThread, cpu::kSliceTiles, cpu::kLongSliceTiles);
}

// Small slices share a task, as do those that read the same bytes. The last start is the end.
// Slices of views count as empty, since they have tasks of their own.
std::vector<size_t> TaskStarts(std::span<const Span> slices) {
  constexpr int64_t kLeastElements = 2 * kTileElements;
  std::vector<size_t> starts = {0};
  int64_t elements = 0;
  for (size_t i = 0; i < slices.size(); ++i) {
    if (!cpu::IsView(slices[i])) elements += std::max<int64_t>(slices[i].count, kRunElements);
    const bool is_last = i + 1 == slices.size();
    if (!is_last && (elements < kLeastElements || ShareOperand(slices[i], slices[i + 1]))) continue;
    if (elements > 0) starts.push_back(i + 1);
    elements = 0;
  }
  return starts;
}

// A job reduces one slice on any thread, and then adds the result to its tally in index order.
struct Job {
  // A verdict is known from its first mismatch on.
  bool is_needless(const Span& slice) const {
    return slice.tally->plan().is_verdict_only && seeds != nullptr && seeds->has_mismatch();
  }

  void Reduce(const Span& slice) {
    Tally& tally = *slice.tally;
    if (tally.is_metrics()) {
      if (tally.plan().is_verdict_only) {
        metrics.partial = cpu::ScanForVerdict({slice});
      } else {
        metrics = cpu::ScanWholeSlice(
            slice, seeds != nullptr ? seeds->For(slice) : MetricsOf(slice).thresholds());
      }
      if (seeds != nullptr) seeds->Offer(metrics.partial);
      return;
    }
    tiles =
        std::make_unique_for_overwrite<std::byte[]>(TileCount(slice.count) * tally.tile_bytes());
    VisitReduction(tally.reduction(),
                   [&](auto state) { cpu::ReduceSlice(state, slice, tiles.get()); });
    if (!tally.is_ordered())
      tally.AddTiles(slice.first, slice.count, std::exchange(tiles, {}).get());
  }

  void AddInOrder(const Span& slice) const {
    if (tiles != nullptr) slice.tally->AddTiles(slice.first, slice.count, tiles.get());
    if (!slice.tally->is_metrics()) return;
    MetricsOf(slice).AddSlice(slice.count, metrics.partial);
    ListMismatches(slice, metrics);
  }

  Seeds* seeds = nullptr;  // A pair of one tile has none.
  cpu::SliceResult metrics;
  std::unique_ptr<std::byte[]> tiles;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

  std::string_view name() const override { return "cpu"; }

  std::string description() const override {
    return absl::StrCat(cpu::InstructionSet(), ", ", workers_.count(), " threads");
  }

  absl::Status Run(std::span<const Span> spans) override {
    if (!std::ranges::all_of(spans, AllOnHost, &Span::memory)) {
      return Invalid("the cpu backend cannot read GPU memory; use the cuda backend");
    }
    if (std::ranges::none_of(spans, cpu::IsViewForVerdict)) {
      RunInSlices(spans);
      return absl::OkStatus();
    }
    std::vector<Span> views, others;
    for (const Span& span : spans) (cpu::IsViewForVerdict(span) ? views : others).push_back(span);
    cpu::ScanViewsForVerdict(views, workers_);
    RunInSlices(others);
    return absl::OkStatus();
  }

  void ForEach(size_t tasks, const std::function<void(size_t)>& task) override {
    workers_.ForEach(tasks, task);
  }

 private:
  void RunInSlices(std::span<const Span> spans) {
    const int64_t tiles = SliceTilesFor(spans, workers_.count());
    const auto slices = CutIntoSlices(spans, [tiles](const Span& span) {
      return cpu::IsView(span) ? cpu::ViewSliceTiles(span) : tiles;
    });
    std::vector<Job> jobs(slices.size());
    std::map<const Tally*, Seeds> seeds;
    for (size_t i = 0; i < slices.size(); ++i) {
      if (slices[i].first + slices[i].count > kTileElements)
        jobs[i].seeds = &seeds[slices[i].tally];
    }
    const std::vector<size_t> starts = TaskStarts(slices);
    workers_.ForEach(starts.size() - 1, [&](size_t task) {
      for (size_t i = starts[task]; i < starts[task + 1]; ++i) {
        if (!cpu::IsView(slices[i]) && !jobs[i].is_needless(slices[i])) jobs[i].Reduce(slices[i]);
      }
    });
    if (std::ranges::any_of(spans, cpu::IsView)) ReduceViews(slices, jobs);
    const DefaultArithmetic arithmetic;
    for (size_t i = 0; i < slices.size(); ++i) jobs[i].AddInOrder(slices[i]);
  }

  void ReduceViews(std::span<const Span> slices, std::span<Job> jobs) {
    const std::vector<cpu::ViewGroup> groups = cpu::GroupViews(slices, workers_.count());
    cpu::ForEachWithBuffers(workers_, groups.size(), [&](size_t group, cpu::PatchBuffers& buffers) {
      buffers.Begin(groups[group].patch);
      for (const size_t i : groups[group].slices) {
        if (!jobs[i].is_needless(slices[i])) jobs[i].Reduce(buffers.Dense(slices[i]));
      }
    });
  }

  Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace tensorcmp
