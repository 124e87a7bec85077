#include "core/explain/box.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/splitmix.h"

namespace tensorcmp {

Box Box::Whole(const Dims& shape) {
  Box box{Dims(shape.size()), shape};
  for (int64_t& last : box.last) --last;
  return box;
}

int64_t Box::Volume() const {
  int64_t volume = 1;
  for (size_t axis = 0; axis < first.size(); ++axis) volume *= Length(axis);
  return volume;
}

bool Box::Contains(const Dims& coordinates) const {
  return std::ranges::equal(first, coordinates, std::less_equal()) &&
         std::ranges::equal(coordinates, last, std::less_equal());
}

std::vector<int64_t> SampleOfBox(const Box& box, const Dims& shape, uint64_t seed) {
  const int64_t volume = box.Volume(), size = std::min<int64_t>(volume, 1024);
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < size; ++i) {
    // Draws one index from each of `size` ranges, of which the first few are one longer.
    const uint64_t random = SplitMix64(seed << 32 | i);
    const int64_t length = volume / size + (i < volume % size ? 1 : 0);
    int64_t rest =
        i * (volume / size) + std::min(i, volume % size) + static_cast<int64_t>(random % length);
    int64_t index = 0, stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      index += (box.first[axis] + rest % box.Length(axis)) * stride;
      rest /= box.Length(axis);
    }
    indices.push_back(index);
    std::swap(indices.back(), indices[SplitMix64(random) % indices.size()]);
  }
  return indices;
}

std::string SliceText(const Box& box, const Dims& shape) {
  std::vector<std::string> ranges;
  ranges.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    ranges.push_back(box.Length(axis) == shape[axis] ? ":"
                     : box.Length(axis) == 1
                         ? absl::StrCat(box.first[axis])
                         : absl::StrCat(box.first[axis], ":", box.last[axis] + 1));
  }
  return absl::StrCat("[", absl::StrJoin(ranges, ", "), "]");
}

}  // namespace tensorcmp
