#include "kernels/cpu/verdict_views.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/verdict_scan.h"
#include "kernels/cpu/views.h"
#include "kernels/reduce/slice.h"

namespace tensorcmp::cpu {
namespace {

constexpr int64_t kPatchBytes = 1 << 20, kWindowBytes = 2 << 10;

struct Task {
  size_t span;
  Patch patch;
  Partial result;
};

// Cuts a span's whole rows into bands, and long ones also into windows. The parts of rows at its
// ends are taken as they come. A small span gets smaller patches, so that each thread has some.
std::vector<Patch> PatchesOf(const Span& span, int threads) {
  const Matrices matrices(span);
  const int64_t size = matrices.element_bytes, columns = matrices.columns;
  const int64_t most =
      std::clamp<int64_t>(span.count / threads, kPieceElements, kPatchBytes / size);
  const int64_t end = span.first + span.count;
  const int64_t top = (span.first + columns - 1) / columns, bottom = std::max(top, end / columns);
  std::vector<Patch> patches;
  const auto add_range = [&](int64_t first, int64_t last) {
    for (; first < last; first += most) patches.push_back({first, std::min(most, last - first)});
  };
  add_range(span.first, std::min(top * columns, end));
  const int64_t window = std::min(columns, kWindowBytes / size), line = kLineBytes / size;
  const int64_t band = std::max<int64_t>(most / window / line, 1) * line;
  for (int64_t row = top; row < bottom; row += band) {
    const int64_t first = row * columns, rows = std::min(band, bottom - row);
    if (columns * size < kWindowBytes) {
      patches.push_back({first, rows * columns});
      continue;
    }
    for (int64_t left = 0; left < columns; left += window)
      patches.push_back({first + left, std::min(window, columns - left), rows, columns});
  }
  add_range(bottom * columns, end);
  return patches;
}

Rows RowsOf(const Span& span, const Patch& patch, PatchBuffers& buffers) {
  buffers.Begin(patch);
  Rows rows{buffers.Dense(PartOf(span, patch.first - span.first, patch.width)), patch.rows};
  for (const Role side : kSides) {
    const int64_t size = SizeBytes(span.tally->plan().types.of[side]);
    if (patch.rows > 1)
      rows.pitch[side] = span.strided[side] != nullptr ? buffers.Pitch(size) : patch.period * size;
  }
  return rows;
}

}  // namespace

bool IsViewForVerdict(const Span& span) {
  const Plan& plan = span.tally->plan();
  return plan.is_verdict_only && !plan.is_general && IsView(span);
}

void ScanViewsForVerdict(std::span<const Span> spans, Workers& workers) {
  std::vector<Task> tasks;
  for (size_t i = 0; i < spans.size(); ++i) {
    for (const Patch& patch : PatchesOf(spans[i], workers.count())) tasks.push_back({i, patch});
  }
  std::vector<std::atomic<bool>> has_mismatch(spans.size());
  ForEachWithBuffers(workers, tasks.size(), [&](size_t i, PatchBuffers& buffers) {
    Task& task = tasks[i];
    if (has_mismatch[task.span]) return;
    task.result = ScanForVerdict(RowsOf(spans[task.span], task.patch, buffers));
    if (task.result.counts[kMismatches] > 0) has_mismatch[task.span] = true;
  });
  // The shape of the merge tree does not matter here, so each patch counts as one tile.
  for (const Task& task : tasks) MetricsOf(spans[task.span]).AddSlice(kTileElements, task.result);
}

}  // namespace tensorcmp::cpu
