#include <algorithm>
#include <cstring>

#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

class SpreadSource final : public Source {
 public:
  SpreadSource(const Blocks& blocks, DType type, Bytes grid)
      : blocks_(blocks.Merged()), counts_(blocks_.Grid()), type_(type), grid_(std::move(grid)) {
    // From here on, the last axis counts groups.
    for (int64_t* size : {&blocks_.shape.back(), &blocks_.sizes.back()}) {
      *size = -(-*size >> blocks.Shift());
    }
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(SizeBytes(type_, count));
    VisitSize(SizeBytes(type_), [&](auto size) { Fill<size()>(first, first + count, out.get()); });
    return Bytes{out.get(), out};
  }

 private:
  // Returns the grid index of a row's first block.
  int64_t RowStart(int64_t row) const {
    int64_t start = 0, stride = counts_.back();
    for (size_t axis = counts_.size() - 1; axis-- > 0; row /= blocks_.shape[axis]) {
      start += row % blocks_.shape[axis] / blocks_.sizes[axis] * stride;
      stride *= counts_[axis];
    }
    return start;
  }

  template <int kSize>
  void Fill(int64_t at, int64_t end, std::byte* out) const {
    const int64_t width = blocks_.shape.back(), block = blocks_.sizes.back();
    while (at < end) {
      const int64_t column = at % width;
      int64_t left = std::min(width - column, end - at);
      const std::byte* from = grid_.data + (RowStart(at / width) + column / block) * kSize;
      at += left;
      if (block == 1) out = std::copy_n(from, std::exchange(left, 0) * kSize, out);
      for (int64_t room = block - column % block; left > 0; room = block, from += kSize) {
        std::array<std::byte, kSize> value;
        std::memcpy(value.data(), from, kSize);
        const int64_t taken = std::min(room, left);
        for (int64_t i = 0; i < taken; ++i) std::memcpy(out + i * kSize, value.data(), kSize);
        out += taken * kSize, left -= taken;
      }
    }
  }

  Blocks blocks_;
  Dims counts_;
  DType type_;
  Bytes grid_;
};

}  // namespace

std::shared_ptr<const Source> MakeSpreadSource(const Blocks& blocks, DType type, Bytes grid) {
  return std::make_shared<SpreadSource>(blocks, type, std::move(grid));
}

}  // namespace tensorcmp
