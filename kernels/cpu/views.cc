#include "kernels/cpu/views.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <tuple>

namespace tensorcmp::cpu {
namespace {

// A pair's matrices are cut into bands of rows, and long rows also into windows.
struct Geometry : Matrices {
  explicit Geometry(const Span& span) : Matrices(span) {
    constexpr int64_t kEvenWindowBytes = 64 << 10, kLongRowBytes = 256 << 10;
    // A tally that takes its tiles in any order wants them in whole pieces.
    const int64_t least = span.tally->is_ordered() ? kTileElements : kPieceElements;
    window = columns;
    if (const int64_t even = std::max(kEvenWindowBytes / element_bytes, least);
        columns % even == 0) {
      slice = window = even;
    } else if (columns * element_bytes > kLongRowBytes) {
      // A slice may end in the next window, whose first columns are then gathered twice.
      slice = least, window = std::min(columns, 4 * least);
    }
  }

  // A band should fit a core's own cache, or else the shared one, yet take several lines of each
  // column. A small pair gets lower bands, so that each thread has some.
  int64_t BandRows(int64_t elements_for_a_thread) const {
    const int64_t row_bytes = window * element_bytes, line = kLineBytes / element_bytes;
    const auto fitting = [&](int64_t bytes) { return bytes / row_bytes; };
    const int64_t wanted =
        std::max({fitting(256 << 10), std::min(fitting(1 << 20), 32 * line),
                  std::min(fitting(4 << 20), 8 * line), std::min(fitting(8 << 20), 4 * line)});
    const int64_t rows = std::min(wanted, elements_for_a_thread / 2 / window);
    return std::max(rows - rows % line, line);
  }

  int64_t window = 1, slice = kPieceElements;
};

Patch Cover(std::span<const Span> slices, std::span<const size_t> members) {
  const Geometry geometry(slices[members[0]]);
  const int64_t period = geometry.columns;
  int64_t top = INT64_MAX, bottom = 0, left = INT64_MAX, right = 0, end = 0;
  for (const size_t i : members) {
    const int64_t row = slices[i].first / period, column = slices[i].first % period;
    top = std::min(top, row), bottom = std::max(bottom, row + 1);
    left = std::min(left, column), right = std::max(right, column + slices[i].count);
    end = std::max(end, slices[i].first + slices[i].count);
  }
  if (geometry.window < period) return {top * period + left, right - left, bottom - top, period};
  // Parts of rows are copied slowly, so it takes whole ones.
  const int64_t rows = (end + period - 1) / period - top;
  // Rows that would collide are kept apart, which is worth joining them again for each slice.
  if (period * geometry.element_bytes % kCollidingBytes == 0)
    return {top * period, period, rows, period};
  return {top * period, rows * period};
}

}  // namespace

Matrices::Matrices(const Span& span) {
  for (const StridedArray* array : span.strided) {
    if (array == nullptr) continue;
    element_bytes = std::max<int64_t>(element_bytes, array->layout.element_bytes);
    const int64_t own = array->layout.ColumnCount();
    if (lead == nullptr || own > columns) lead = array, columns = own;
  }
}

int64_t ViewSliceTiles(const Span& span) { return Geometry(span).slice / kTileElements; }

std::vector<ViewGroup> GroupViews(std::span<const Span> slices, int threads) {
  int64_t elements = 0;
  for (const Span& slice : slices) elements += slice.count;
  std::vector<ViewGroup> groups;
  std::map<std::tuple<const StridedArray*, int64_t, int64_t>, size_t> places;
  for (size_t i = 0; i < slices.size(); ++i) {
    if (!IsView(slices[i])) continue;
    const Geometry geometry(slices[i]);
    const int64_t row = slices[i].first / geometry.columns,
                  column = slices[i].first % geometry.columns;
    const int64_t top = row - row % geometry.BandRows(elements / threads);
    const auto [place, is_new] =
        places.try_emplace({geometry.lead, top, column - column % geometry.window}, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].slices.push_back(i);
  }
  for (ViewGroup& group : groups) group.patch = Cover(slices, group.slices);
  return groups;
}

Span PatchBuffers::Dense(Span slice) {
  const int64_t skipped = slice.first - patch_.first;
  const int64_t top = patch_.rows > 1 ? skipped / patch_.period : 0;
  const int64_t left = skipped - top * patch_.period;
  for (int role = 0; role < kRoleCount; ++role) {
    const StridedArray* array = std::exchange(slice.strided[role], nullptr);
    if (array == nullptr) continue;
    const int64_t size = array->layout.element_bytes, pitch = Pitch(size);
    const std::byte* row = Gather(*array, pitch) + top * pitch;
    slice.data[role] = row + left * size;
    if (left + slice.count <= patch_.width) continue;
    std::byte* out = joined_[role].Reserve(slice.count * size);
    slice.data[role] = out;
    for (int64_t from = left, missing = slice.count; missing > 0; from = 0, row += pitch) {
      const int64_t taken = std::min(patch_.width - from, missing);
      out = std::copy_n(row + from * size, taken * size, out);
      missing -= taken;
    }
  }
  return slice;
}

// An odd number of lines spreads the rows over all of the cache's sets.
int64_t PatchBuffers::Pitch(int64_t element_bytes) const {
  return ((patch_.width * element_bytes + kLineBytes - 1) / kLineBytes | 1) * kLineBytes;
}

const std::byte* PatchBuffers::Gather(const StridedArray& array, int64_t pitch) {
  const size_t i = std::ranges::find(arrays_, &array) - arrays_.begin();
  if (i == gathered_.size()) gathered_.emplace_back();
  std::byte* out = gathered_[i].Reserve(patch_.rows * pitch);
  if (i < arrays_.size()) return out;
  arrays_.push_back(&array);
  Gatherer(array).Copy(patch_, out, pitch);
  return out;
}

std::byte* PatchBuffers::Buffer::Reserve(int64_t wanted_bytes) {
  if (wanted_bytes <= size_bytes) return bytes.get();
  constexpr int64_t kHugePageBytes = 2 << 20;
  // Faults on small pages would take a fifth of the time.
  const int64_t unit = wanted_bytes > kHugePageBytes / 4 ? kHugePageBytes : kLineBytes;
  size_bytes = (wanted_bytes + unit - 1) / unit * unit;
  bytes.reset(static_cast<std::byte*>(std::aligned_alloc(unit, size_bytes)));
  if (bytes == nullptr) throw std::bad_alloc();
  if (unit == kHugePageBytes) madvise(bytes.get(), size_bytes, MADV_HUGEPAGE);
  return bytes.get();
}

void ForEachWithBuffers(Workers& workers, size_t tasks,
                        const std::function<void(size_t, PatchBuffers&)>& task) {
  std::atomic<size_t> next = 0;
  workers.ForEach(std::min<size_t>(tasks, workers.count()), [&](size_t /*thread*/) {
    PatchBuffers buffers;
    for (size_t i = next++; i < tasks; i = next++) task(i, buffers);
  });
}

}  // namespace tensorcmp::cpu
