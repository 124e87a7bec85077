#include <algorithm>
#include <array>
#include <cstring>

#include "core/sources/factories.h"
#include "kernels/cpu/transpose.h"

namespace tensorcmp {
namespace {

// A vector that crosses into a second cache line is stored and loaded twice.
std::shared_ptr<std::byte[]> MakeAlignedBuffer(int64_t size_bytes) {
  constexpr int64_t kLineBytes = 64;
  std::shared_ptr<std::byte[]> buffer = MakeBuffer(size_bytes + kLineBytes);
  return {buffer, buffer.get() + -reinterpret_cast<uintptr_t>(buffer.get()) % kLineBytes};
}

// Fresh pages cost more than the gather itself, so a thread reuses its latest buffers until it has
// come to a tensor's end.
std::shared_ptr<std::byte[]> TakeBuffer(int64_t size_bytes, bool is_last) {
  struct Kept {
    std::shared_ptr<std::byte[]> buffer;
    int64_t size_bytes = 0;
  };
  thread_local std::array<Kept, kSides.size()> kept;
  const auto fits = [&](const Kept& each) {
    return each.buffer.use_count() == 1 && each.size_bytes == size_bytes;
  };
  auto* found = std::ranges::find_if(kept, fits);
  if (found == kept.end()) {
    found = std::ranges::min_element(kept, {},
                                     [](const Kept& each) { return each.buffer.use_count(); });
    *found = {MakeAlignedBuffer(size_bytes), size_bytes};
  }
  std::shared_ptr<std::byte[]> buffer = found->buffer;
  if (is_last) kept = {};
  return buffer;
}

// Sees the tensor as a stack of matrices, whose rows are the axis with the shortest stride and
// whose columns are all the later axes. Going down a few columns at once then uses whole cache
// lines on both sides, even in a transpose.
class HostStridedSource final : public Source {
 public:
  HostStridedSource(DType type, const Layout& layout, Bytes origin)
      : type_(type), array_{origin.data, layout}, lease_(std::move(origin.lease)) {
    for (int64_t axis = layout.rank - 1, later = 1; axis >= 0; later *= layout.axes[axis--].size) {
      const Layout::Axis& candidate = layout.axes[axis];
      count_ = later * candidate.size;
      const bool shorter =
          candidate.stride != 0 && std::abs(candidate.stride) < std::abs(rows_.stride);
      if (later > 1 && !shorter) continue;
      rows_ = candidate;
      columns_ = later;
    }
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(SizeBytes(type_, count));
    VisitSize(type_, [&](auto size) { Gather<size()>(first, count, {0, columns_}, out.get()); });
    return Bytes{out.get(), out};
  }

  // A task takes some columns of wide matrices, since few rows would waste most of a cache line.
  absl::StatusOr<Bytes> ReadOn(Backend& backend, int64_t first, int64_t count) const override {
    const int64_t tasks = std::clamp<int64_t>(count / kTaskElements, 1, kMaxTasks);
    const bool by_columns = columns_ >= tasks * 4 * kColumnsAtOnce && count >= 2 * columns_;
    const auto out = TakeBuffer(SizeBytes(type_, count), first + count == count_);
    backend.ForEach(tasks, [&](size_t task) {
      const auto share = [&](int64_t total, bool is_split) {
        const int64_t size = (total / tasks / kColumnsAtOnce + 1) * kColumnsAtOnce;
        const auto begin = std::min(total, static_cast<int64_t>(task) * size);
        return is_split ? Range{begin, std::min(total, begin + size)} : Range{0, total};
      };
      const Range own = share(count, !by_columns);
      VisitSize(type_, [&](auto size) {
        Gather<size()>(first + own.begin, own.end - own.begin, share(columns_, by_columns),
                       out.get() + own.begin * size());
      });
    });
    return Bytes{out.get(), out};
  }

  const StridedArray* strided() const override { return &array_; }

  // A read should stay in the cache until it is compared, yet take several lines of each column.
  int64_t best_read() const override {
    const int64_t rows = std::min(rows_.size, kColumnBytes / SizeBytes(type_));
    return std::clamp(columns_ * rows, CountIn(type_, kCachedBytes),
                      CountIn(type_, kMostReadBytes));
  }

 private:
  static constexpr int64_t kColumnsAtOnce = cpu::kTransposeColumns;
  static constexpr int64_t kColumnBytes = 512, kCachedBytes = 2 << 20, kMostReadBytes = 16 << 20;
  static constexpr int64_t kTaskElements = 1 << 17, kMaxTasks = 16;

  struct Range {
    int64_t begin, end;
  };

  // Copies the `wanted` columns, in blocks that are part of a row or whole rows of one matrix.
  template <int kSize>
  void Gather(int64_t first, int64_t count, Range wanted, std::byte* out) const {
    for (int64_t at = first, end = first + count; at < end;) {
      const int64_t column = at % columns_, columns = std::min(columns_ - column, end - at);
      const int64_t rows = columns < columns_ ? 1
                                              : std::min(rows_.size - at / columns_ % rows_.size,
                                                         (end - at) / columns_);
      const int64_t skipped = std::max<int64_t>(wanted.begin - column, 0);
      const int64_t width = std::min(columns, wanted.end - column) - skipped;
      if (columns_ == 1) {
        CopyColumn<kSize>(at, rows, out + (at - first) * kSize);
      } else if (width > 0) {
        CopyBlock<kSize>(at + skipped, rows, width, out + (at + skipped - first) * kSize);
      }
      at += rows * columns;
    }
  }

  template <int kSize>
  void CopyColumn(int64_t at, int64_t rows, std::byte* to) const {
    const std::byte* from = array_.origin + layout_.OffsetOf(at);
    const int64_t stride = rows_.stride;
    if (stride == kSize) {
      std::memcpy(to, from, rows * kSize);
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + row * kSize, from + row * stride, kSize);
    }
  }

  using Starts = std::array<const std::byte*, kColumnsAtOnce>;

  // Finds the addresses of `width` elements from `at` on.
  void FindColumns(int64_t at, int64_t width, Starts& starts) const {
    const Layout::Axis last = layout_.axes[layout_.rank - 1];
    for (int64_t i = 0; i < width;) {
      const std::byte* start = array_.origin + layout_.OffsetOf(at + i);
      const int64_t taken = std::min(width - i, last.size - (at + i) % last.size);
      for (int64_t k = 0; k < taken; ++k) starts[i++] = start + k * last.stride;
    }
  }

  template <int kSize>
  void CopyBlock(int64_t at, int64_t rows, int64_t columns, std::byte* out) const {
    const int64_t stride = rows_.stride, pitch = columns_ * kSize;
    Starts from, next;
    FindColumns(at, std::min(kColumnsAtOnce, columns), next);
    for (int64_t done = 0; done < columns; done += kColumnsAtOnce, out += kColumnsAtOnce * kSize) {
      const int64_t width = std::min(kColumnsAtOnce, columns - done);
      const int64_t next_width = std::min(kColumnsAtOnce, columns - done - width);
      from = next;
      FindColumns(at + done + width, next_width, next);
      int64_t row = 0;
      if (stride == kSize && width == kColumnsAtOnce) {
        const Starts& ahead = next_width == kColumnsAtOnce ? next : from;
        row = cpu::Transpose({kSize, rows, from.data(), ahead.data()}, out, pitch);
      }
      for (int64_t i = 0; i < next_width && row == 0; ++i) __builtin_prefetch(next[i], 0, 2);
      for (; row < rows; ++row) {
        std::byte* to = out + row * pitch;
        for (int64_t i = 0; i < width; ++i) {
          std::memcpy(to + i * kSize, from[i] + row * stride, kSize);
        }
      }
    }
  }

  DType type_;
  StridedArray array_;
  const Layout& layout_ = array_.layout;
  Lease lease_;
  Layout::Axis rows_{};
  int64_t columns_ = 1, count_ = 1;
};

class GpuStridedSource final : public Source {
 public:
  GpuStridedSource(const Layout& layout, Bytes origin, Memory memory)
      : array_{origin.data, layout}, lease_(std::move(origin.lease)), memory_(memory) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> dense,
                               GatherOnGpu(array_.origin, array_.layout, first, count));
    return Bytes{dense.get(), dense};
  }
  Memory memory() const override { return memory_; }
  const StridedArray* strided() const override { return &array_; }

 private:
  StridedArray array_;
  Lease lease_;
  Memory memory_;
};

}  // namespace

std::shared_ptr<const Source> MakeStridedSource(DType type, const Layout& layout, Bytes origin,
                                                Memory memory) {
  if (layout.is_dense()) return std::make_shared<MemorySource>(type, std::move(origin), memory);
  if (memory.is_host()) return std::make_shared<HostStridedSource>(type, layout, std::move(origin));
  return std::make_shared<GpuStridedSource>(layout, std::move(origin), memory);
}

}  // namespace tensorcmp
