// Turns a stream's chunks, which may end anywhere, into pieces that start on a tile.
#pragma once

#include <vector>

#include "core/routes.h"
#include "core/sources/source.h"
#include "kernels/status.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// A range of a pair's elements, with the bytes of its streamed operands.
struct Piece {
  int64_t first = 0;
  int64_t count = 0;
  ByRole<const std::byte*> data{};
  Lease lease;
};

// Whole tiles stay in their chunk. Only the part of a tile at either end is copied.
class Retiler {
 public:
  // `element_bytes` is 0 for an operand that is not streamed; at least one is.
  Retiler(const ByRole<int64_t>& element_bytes, int64_t element_count)
      : element_bytes_(element_bytes), element_count_(element_count) {}

  // Returns the pieces that the chunk completes, in order.
  absl::StatusOr<std::vector<Piece>> Add(const std::shared_ptr<const v1::Chunk>& chunk);
  int64_t received() const { return received_; }

 private:
  using Carry = ByRole<std::vector<std::byte>>;

  absl::StatusOr<int64_t> CountElements(const ByRole<std::string_view>& bytes) const;

  ByRole<int64_t> element_bytes_;
  int64_t element_count_;
  int64_t received_ = 0;
  Carry carry_;  // The start of the current tile.
};

}  // namespace tensorcmp
