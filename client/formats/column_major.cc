#include "client/formats/column_major.h"

#include <algorithm>
#include <array>
#include <mutex>

namespace tensorcmp {
namespace {

// The tensor is seen as a matrix whose rows are its first axis. A column is then contiguous in the
// file, and a range of row-major elements needs a short stretch of each column.
class ColumnMajorSource final : public Source {
 public:
  ColumnMajorSource(std::shared_ptr<const File> file, int64_t offset, DType type, Dims shape)
      : file_(std::move(file)), offset_(offset), type_(type), shape_(std::move(shape)) {
    for (const int64_t dim : shape_) {
      strides_.push_back(count_);
      count_ *= dim;
    }
    columns_ = count_ / shape_[0];
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = std::make_shared<std::vector<std::byte>>(SizeBytes(type_, count));
    const int64_t end = first + count;
    // A partial first row, whole rows, and a partial last row.
    for (int64_t at = first; at < end;) {
      Block block{at / columns_, 1, at % columns_, std::min(columns_ - at % columns_, end - at)};
      if (block.columns == columns_) block.rows = (end - at) / columns_;
      const absl::Status status = Gather(block, &(*out)[SizeBytes(type_, at - first)]);
      if (!status.ok()) return Within(file_->path(), status);
      at += block.rows * block.columns;
    }
    return Bytes{out->data(), out};
  }

 private:
  struct Block {
    int64_t row, rows, column, columns;
  };

  // Enough columns to fill whole cache lines of each output row.
  static constexpr int64_t kColumnsAtOnce = 64;

  int64_t ColumnStart(int64_t column) const {
    int64_t start = 0;
    for (size_t axis = shape_.size() - 1; axis > 1; --axis) {
      start += column % shape_[axis] * strides_[axis];
      column /= shape_[axis];
    }
    return start + column * strides_[1];
  }

  absl::Status Gather(const Block& block, std::byte* out) const {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, Whole());
    VisitType(type_, [&](auto type) {
      constexpr int kSize = decltype(type)::kBytes;
      std::array<const std::byte*, kColumnsAtOnce> from{};
      for (int64_t done = 0; done < block.columns; done += kColumnsAtOnce) {
        const int64_t columns = std::min(kColumnsAtOnce, block.columns - done);
        for (int64_t i = 0; i < columns; ++i) {
          from[i] = in.data + (ColumnStart(block.column + done + i) + block.row) * kSize;
        }
        for (int64_t row = 0; row < block.rows; ++row) {
          std::byte* to = out + (row * block.columns + done) * kSize;
          for (int64_t i = 0; i < columns; ++i)
            std::memcpy(to + i * kSize, from[i] + row * kSize, kSize);
        }
      }
    });
    return absl::OkStatus();
  }

  // Every range touches pages all over the file, so the file stays mapped. Those pages are the
  // kernel's cache, which it takes back when memory is short.
  absl::StatusOr<Bytes> Whole() const {
    std::call_once(mapped_, [this] { whole_ = file_->Map(offset_, SizeBytes(type_, count_)); });
    return whole_;
  }

  std::shared_ptr<const File> file_;
  int64_t offset_;
  DType type_;
  Dims shape_;
  Dims strides_;
  int64_t count_ = 1;
  int64_t columns_;
  mutable std::once_flag mapped_;
  mutable absl::StatusOr<Bytes> whole_;
};

}  // namespace

std::shared_ptr<const Source> MakeColumnMajorSource(std::shared_ptr<const File> file,
                                                    int64_t offset, DType type, Dims shape) {
  std::erase(shape, 1);
  if (shape.size() < 2 || std::ranges::count(shape, 0) > 0) {
    return MakeFileSource(std::move(file), offset, type);
  }
  return std::make_shared<ColumnMajorSource>(std::move(file), offset, type, std::move(shape));
}

}  // namespace tensorcmp
