// Turns a stream's chunks, which may end anywhere, into pieces that start on a tile.
#pragma once

#include <vector>

#include "base/status.h"
#include "core/sources/source.h"
#include "core/tensor/roles.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// A piece is a range of a pair's elements, with the bytes of its streamed operands.
struct Piece {
  int64_t first = 0;
  int64_t count = 0;
  ByRole<const std::byte*> data{};
  Lease lease;
};

// Whole tiles stay in their chunk. Only the part of a tile at either end is copied.
class Retiler {
 public:
  // At least one operand is streamed.
  Retiler(const OperandTypes& types, const ByRole<bool>& is_streamed, int64_t element_count)
      : types_(types), is_streamed_(is_streamed), element_count_(element_count) {}

  // Returns the pieces that the chunk completes, in order.
  absl::StatusOr<std::vector<Piece>> Add(const std::shared_ptr<const v1::Chunk>& chunk);
  int64_t received() const { return received_; }

 private:
  using Carry = ByRole<std::vector<std::byte>>;

  absl::StatusOr<int64_t> CountElements(const ByRole<std::string_view>& bytes) const;

  // Returns how many bytes a chunk has of one operand for that many elements.
  int64_t Bytes(int role, int64_t elements) const {
    return is_streamed_[role] ? types_.Bytes(role, elements) : 0;
  }

  OperandTypes types_;
  ByRole<bool> is_streamed_;
  int64_t element_count_;
  int64_t received_ = 0;
  Carry carry_;  // Holds the part of the current tile that has arrived.
};

}  // namespace tensorcmp
