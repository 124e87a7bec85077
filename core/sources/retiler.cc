#include "core/sources/retiler.h"

#include <algorithm>

namespace tensorcmp {

absl::StatusOr<int64_t> Retiler::CountElements(const ByRole<std::string_view>& bytes) const {
  int64_t count = -1;
  for (int role = 0; role < kRoleCount; ++role) {
    const int64_t size = element_bytes_[role], given = std::ssize(bytes[role]);
    if (size == 0) {
      if (given > 0)
        return Invalid("a chunk has bytes for ", kRoleNames[role], ", which is not streamed");
    } else if (given % size != 0) {
      return Invalid("a chunk has ", given, " bytes for ", kRoleNames[role],
                     "; it must hold whole elements of ", size, " bytes");
    } else if (count >= 0 && given / size != count) {
      return Invalid("a chunk has ", given / size, " elements of ", kRoleNames[role], " beside ",
                     count, " of another operand; each must have the same range");
    } else {
      count = given / size;
    }
  }
  return count;
}

absl::StatusOr<std::vector<Piece>> Retiler::Add(const std::shared_ptr<const v1::Chunk>& chunk) {
  const ByRole<std::string_view> bytes = {chunk->actual(), chunk->expected(), chunk->bound()};
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, CountElements(bytes));
  const int64_t first = received_, end = first + count;
  if (chunk->first_element() != first) {
    return Invalid("a chunk has first_element ", chunk->first_element(), ", but element ", first,
                   " is next; send chunks in order, without gaps");
  }
  if (end > element_count_) {
    return Invalid("the chunks hold ", end, " elements, but the shape has only ", element_count_);
  }

  std::vector<Piece> pieces;
  while (received_ < end) {
    Piece piece{received_, 0, {}, chunk};
    for (int role = 0; role < kRoleCount; ++role) {
      piece.data[role] = reinterpret_cast<const std::byte*>(bytes[role].data()) +
                         (received_ - first) * element_bytes_[role];
    }
    const int64_t tile_start = received_ - received_ % kTileElements;
    const int64_t whole_end = end == element_count_ ? end : end - end % kTileElements;
    if (received_ == tile_start && whole_end > received_) {
      piece.count = whole_end - received_;
      received_ = whole_end;
      pieces.push_back(std::move(piece));
      continue;
    }
    const int64_t tile_end = std::min(tile_start + kTileElements, element_count_);
    const int64_t taken = std::min(tile_end, end) - received_;
    for (int role = 0; role < kRoleCount; ++role) {
      carry_[role].insert(carry_[role].end(), piece.data[role],
                          piece.data[role] + taken * element_bytes_[role]);
    }
    received_ += taken;
    if (received_ == tile_end) {
      const auto tile = std::make_shared<const Carry>(std::exchange(carry_, {}));
      for (int role = 0; role < kRoleCount; ++role) piece.data[role] = (*tile)[role].data();
      pieces.push_back({tile_start, tile_end - tile_start, piece.data, tile});
    }
  }
  return pieces;
}

}  // namespace tensorcmp
