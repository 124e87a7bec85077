#include "core/explain/area.h"

#include <numeric>
#include <span>

namespace tensorcmp {
namespace {

constexpr int64_t DivideUp(int64_t top, int64_t bottom) { return (top + bottom - 1) / bottom; }

void AddBins(std::span<int64_t> to, std::span<const int64_t> more) {
  std::ranges::transform(to, more, to.begin(), std::plus());
}

// Maps a byte to a word that holds each of its bits in a byte of its own.
constexpr auto kBitsToBytes = [] {
  std::array<uint64_t, 256> table{};
  for (uint64_t byte = 0; byte < 256; ++byte) {
    for (int bit = 0; bit < 8; ++bit) table[byte] |= (byte >> bit & 1) << 8 * bit;
  }
  return table;
}();

}  // namespace

// Counts marks by their coordinate along one axis, at a cost that does not grow with their number.
class Area::AxisCounter {
 public:
  AxisCounter(const Marks& marks, int64_t stride, int64_t size, int64_t& lowest, int64_t& highest)
      : marks_(marks),
        stride_(stride),
        size_(size),
        bin_size_(DivideUp(size, kBins)),
        lowest_(lowest),
        highest_(highest) {}

  void Count(int begin, int end, Bins& bins) {
    const int first_rank = marks_.Rank(begin), count = marks_.Rank(end) - first_rank;
    if (count * kSparseRatio < end - begin) {
      for (int i = 0; i < count; ++i) AddAt(CoordinateAt(marks_.Select(first_rank + i)), 1, bins);
    } else if (stride_ * size_ <= kLongestPeriod) {
      CountByPeriod(begin, end, bins);
    } else {
      CountByBin(begin, end, bins);
    }
  }

 private:
  static constexpr int kSparseRatio = 512, kLongestPeriod = 2048, kLeastWindow = 256;

  int64_t CoordinateAt(int position) const { return (marks_.first() + position) / stride_ % size_; }

  void AddAt(int64_t coordinate, int64_t count, Bins& bins) {
    bins[coordinate / bin_size_] += count;
    lowest_ = std::min(lowest_, coordinate), highest_ = std::max(highest_, coordinate);
  }

  // A bin covers a long range of elements, so its count is the difference of two ranks.
  void CountByBin(int begin, int end, Bins& bins) {
    int64_t bin = CoordinateAt(begin) / bin_size_;
    int64_t start =
        begin - ((marks_.first() + begin) % (stride_ * size_) - bin * bin_size_ * stride_);
    for (int rank = marks_.Rank(begin); start < end;) {
      const int64_t low = bin * bin_size_, high = std::min(low + bin_size_, size_) - 1;
      start += (high - low + 1) * stride_;
      const int next = marks_.Rank(static_cast<int>(std::min<int64_t>(start, end)));
      bins[bin] += next - rank;
      if (next > rank && low < lowest_) AddAt(CoordinateAt(marks_.Select(rank)), 0, bins);
      if (next > rank && high > highest_) AddAt(CoordinateAt(marks_.Select(next - 1)), 0, bins);
      rank = next;
      bin = high + 1 == size_ ? 0 : bin + 1;
    }
  }

  // Coordinates repeat soon, so this first sums windows of whole periods in one-byte counters.
  void CountByPeriod(int begin, int end, Bins& bins) {
    const auto period = static_cast<int>(stride_ * size_);
    const auto window = static_cast<int>(DivideUp(kLeastWindow, period) * period);
    while (begin < end) {
      const int start = begin, used = std::min(window, end - begin);
      std::array<uint64_t, (kLongestPeriod + 64) / 8> sums;
      std::fill_n(sums.begin(), used / 8 + 8, 0);
      for (int added = 0; added < 255 && begin < end; ++added, begin += window) {
        for (int at = 0; at < window && begin + at < end; at += 64) {
          uint64_t bits = marks_.WordAt(begin + at);
          if (const int left = end - begin - at; left < 64) bits &= (uint64_t{1} << left) - 1;
          for (int byte = 0; byte < 8; ++byte)
            sums[at / 8 + byte] += kBitsToBytes[bits >> 8 * byte & 255];
        }
      }
      const auto* places = reinterpret_cast<const uint8_t*>(sums.data());
      int64_t coordinate = CoordinateAt(start), left = stride_ - (marks_.first() + start) % stride_;
      int64_t bin = coordinate / bin_size_, bin_end = (bin + 1) * bin_size_;
      int64_t lowest = lowest_, highest = highest_;
      for (int place = 0; place < used; ++place) {
        bins[bin] += places[place];
        lowest = std::min(lowest, places[place] > 0 ? coordinate : lowest);
        highest = std::max(highest, places[place] > 0 ? coordinate : highest);
        if (--left > 0) continue;
        left = stride_;
        if (++coordinate == size_) coordinate = bin = 0, bin_end = bin_size_;
        if (coordinate == bin_end) ++bin, bin_end += bin_size_;
      }
      lowest_ = lowest, highest_ = highest;
    }
  }

  const Marks& marks_;
  const int64_t stride_, size_, bin_size_;
  int64_t &lowest_, &highest_;
};

Area::Area(const Dims& shape)
    : shape_(shape), box_{shape, Dims(shape.size(), -1)}, axes_(shape.size()) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) column_axis_ = axis, columns_ = shape[axis];
  }
  cell_rows_ = DivideUp(CountOf(shape) / columns_, kHeatRows);
}

Area Area::Of(const Marks& marks) const {
  Area area(shape_);
  area.count_ = marks.total();
  area.first_flat_ = marks.first() + marks.Select(0);
  area.last_flat_ = marks.first() + marks.Select(marks.total() - 1);
  const int64_t band = cell_rows_ * columns_;  // A row of cells has this many elements.
  area.first_heat_row_ = marks.first() / band;
  int64_t stride = 1;
  for (size_t axis = shape_.size(); axis-- > 0; stride *= shape_[axis]) {
    AxisCounter counter(marks, stride, shape_[axis], area.box_.first[axis], area.box_.last[axis]);
    Bins& total = area.axes_[axis];
    if (axis != column_axis_) {
      counter.Count(0, marks.count(), total);
      continue;
    }
    for (int64_t begin = 0, end = 0; begin < marks.count(); begin = end) {
      end = std::min<int64_t>(begin + band - (marks.first() + begin) % band, marks.count());
      counter.Count(static_cast<int>(begin), static_cast<int>(end), area.heat_.emplace_back());
      AddBins(total, area.heat_.back());
    }
  }
  if (shape_.empty()) area.heat_.push_back({1});
  return area;
}

void Area::Merge(const Area& other) {
  count_ += other.count_;
  first_flat_ = std::min(first_flat_, other.first_flat_);
  last_flat_ = std::max(last_flat_, other.last_flat_);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    box_.first[axis] = std::min(box_.first[axis], other.box_.first[axis]);
    box_.last[axis] = std::max(box_.last[axis], other.box_.last[axis]);
    AddBins(axes_[axis], other.axes_[axis]);
  }
  heat_.resize(DivideUp(CountOf(shape_) / columns_, cell_rows_));
  for (int64_t row = other.first_heat_row_; const Bins& bins : other.heat_) {
    AddBins(heat_[row++], bins);
  }
}

v1::AxisCounts Area::Along(size_t axis) const {
  v1::AxisCounts out;
  out.set_bin_size(DivideUp(shape_[axis], kBins));
  out.mutable_counts()->Assign(axes_[axis].begin(),
                               axes_[axis].begin() + DivideUp(shape_[axis], out.bin_size()));
  return out;
}

v1::HeatMap Area::HeatMap() const {
  const int64_t bin_size = DivideUp(columns_, kBins), bins = DivideUp(columns_, bin_size);
  const int64_t joined = std::ssize(heat_) * bins > 1024 ? 2 : 1;
  v1::HeatMap out;
  out.set_cell_rows(cell_rows_);
  out.set_cell_columns(joined * bin_size);
  out.set_width(DivideUp(bins, joined));
  for (const Bins& row : heat_) {
    for (int64_t bin = 0; bin < bins; bin += joined) {
      out.add_counts(std::accumulate(row.begin() + bin, row.begin() + bin + joined, int64_t{0}));
    }
  }
  return out;
}

}  // namespace tensorcmp
