#include "core/sources/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tensorcmp {
namespace {

// Sees the tensor as a stack of matrices, whose rows are the axis with the shortest stride and
// whose columns are all the later axes. Going down a few columns at once then uses whole cache
// lines on both sides, even in a transpose.
class HostStridedSource final : public Source {
 public:
  HostStridedSource(DType type, const Layout& layout, Bytes origin)
      : type_(type), layout_(layout), origin_(std::move(origin)) {
    for (int64_t axis = layout.rank - 1, later = 1; axis >= 0; later *= layout.axes[axis--].size) {
      const Layout::Axis& candidate = layout.axes[axis];
      const bool shorter =
          candidate.stride != 0 && std::abs(candidate.stride) < std::abs(rows_.stride);
      if (later > 1 && !shorter) continue;
      rows_ = candidate;
      columns_ = later;
    }
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(SizeBytes(type_, count));
    VisitSize(type_, [&](auto size) { Gather<size()>(first, count, out.get()); });
    return Bytes{out.get(), out};
  }

 private:
  static constexpr int64_t kColumnsAtOnce = 64;

  // In blocks that are part of one row, or whole rows of one matrix.
  template <int kSize>
  void Gather(int64_t first, int64_t count, std::byte* out) const {
    for (int64_t at = first, end = first + count; at < end;) {
      const int64_t columns = std::min(columns_ - at % columns_, end - at);
      const int64_t rows = columns < columns_ ? 1
                                              : std::min(rows_.size - at / columns_ % rows_.size,
                                                         (end - at) / columns_);
      std::byte* to = out + (at - first) * kSize;
      columns == 1 ? CopyColumn<kSize>(at, rows, to) : CopyBlock<kSize>(at, rows, columns, to);
      at += rows * columns;
    }
  }

  template <int kSize>
  void CopyColumn(int64_t at, int64_t rows, std::byte* to) const {
    const std::byte* from = origin_.data + layout_.OffsetOf(at);
    const int64_t stride = rows_.stride;
    if (stride == kSize) {
      std::memcpy(to, from, rows * kSize);
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + row * kSize, from + row * stride, kSize);
    }
  }

  template <int kSize>
  void CopyBlock(int64_t at, int64_t rows, int64_t columns, std::byte* out) const {
    const int64_t stride = rows_.stride;
    std::array<const std::byte*, kColumnsAtOnce> from;
    for (int64_t done = 0; done < columns; done += kColumnsAtOnce) {
      const int64_t width = std::min(kColumnsAtOnce, columns - done);
      for (int64_t i = 0; i < width; ++i) from[i] = origin_.data + layout_.OffsetOf(at + done + i);
      for (int64_t row = 0; row < rows; ++row) {
        std::byte* to = out + (row * columns + done) * kSize;
        for (int64_t i = 0; i < width; ++i) {
          std::memcpy(to + i * kSize, from[i] + row * stride, kSize);
        }
      }
    }
  }

  DType type_;
  Layout layout_;
  Bytes origin_;
  Layout::Axis rows_{};
  int64_t columns_ = 1;
};

class GpuStridedSource final : public Source {
 public:
  GpuStridedSource(const Layout& layout, Bytes origin, Memory memory)
      : layout_(layout), origin_(std::move(origin)), memory_(memory) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> dense,
                               GatherOnGpu(origin_.data, layout_, first, count));
    return Bytes{dense.get(), dense};
  }
  Memory memory() const override { return memory_; }

 private:
  Layout layout_;
  Bytes origin_;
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
