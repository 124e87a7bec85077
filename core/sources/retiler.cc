#include "core/sources/retiler.h"

#include <algorithm>

namespace tensorcmp {

absl::StatusOr<int64_t> Retiler::CountElements(const ByRole<std::string_view>& bytes) const {
  const int64_t left = element_count_ - received_;
  int64_t count = -1;
  for (int role = 0; role < kRoleCount; ++role) {
    const int64_t given = std::ssize(bytes[role]);
    if (!is_streamed_[role]) {
      if (given == 0) continue;
      return Invalid("a chunk has bytes for ", kRoleNames[role], ", which is not streamed here");
    }
    if (const int64_t size = SizeBytes(types_.of[role]); given % size != 0) {
      return Invalid("a chunk has ", given, " bytes for ", kRoleNames[role],
                     "; it must hold whole elements of ", size, " bytes");
    }
    // The last byte and the last block may have room to spare.
    const int64_t own =
        given == Bytes(role, left) ? left : CountIn(types_.of[role], given) << types_.Shift(role);
    if (count >= 0 && own != count) {
      return Invalid("a chunk has ", kRoleNames[role], " for ", own, " elements beside ", count,
                     " of another operand; each must have the same range");
    }
    count = own;
  }
  return count;
}

absl::StatusOr<std::vector<Piece>> Retiler::Add(const std::shared_ptr<const v1::Chunk>& chunk) {
  const ByRole<std::string_view> bytes = BytesOf(*chunk);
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
      piece.data[role] =
          reinterpret_cast<const std::byte*>(bytes[role].data()) + Bytes(role, received_ - first);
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
                          piece.data[role] + Bytes(role, taken));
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
