#include "core/pass/span_reader.h"

#include <algorithm>
#include <bit>

namespace tensorcmp {

SpanReader::SpanReader(const OpenPair& pair, const ByRole<bool>& roles) : pair_(&pair) {
  for (int role = 0; role < kRoleCount; ++role) {
    reads_[role] = roles[role] && pair.types.Has(role);
    if (!reads_[role]) continue;
    const Source* source = pair.operands[role]->source.get();
    const Memory own = pair.memory[role];
    const auto is_near = [&](const Memory& other) {
      return other.is_host() || other.gpu == own.gpu;
    };
    if (role < kTensorRoles && source != nullptr) {
      const bool is_gathered_by_backend =
          own.is_host() || (!own.other_context && std::ranges::all_of(pair.memory, is_near));
      if (is_gathered_by_backend) strided_[role] = source->strided();
    }
    const bool in_place =
        (source != nullptr && source->address() != nullptr) || strided_[role] != nullptr;
    const int64_t discount = !in_place ? 1 : own.is_host() ? kHostDiscount : kGpuDiscount;
    tile_cost_ += pair.types.Bytes(role, kTileElements / discount);
  }
}

ByRole<bool> SpanReader::streamed() const {
  ByRole<bool> streamed{};
  for (int role = 0; role < kRoleCount; ++role) {
    streamed[role] = reads_[role] && pair_->operands[role]->source == nullptr;
  }
  return streamed;
}

int64_t SpanReader::MaxCount(int64_t tile_bytes) const {
  const uint64_t tiles = kBatchBytes / (tile_cost_ + tile_bytes);
  return static_cast<int64_t>(std::bit_floor(tiles)) * kTileElements;
}

absl::StatusOr<Span> SpanReader::Read(Backend& backend, int64_t first, int64_t count,
                                      const Piece& piece, Batch& batch) {
  const OperandTypes& types = pair_->types;
  Span span{.first = first, .count = count, .strided = strided_};
  for (int role = 0; role < kRoleCount; ++role) {
    if (!reads_[role]) continue;
    const OpenedOperand& operand = *pair_->operands[role];
    absl::StatusOr<Bytes> bytes;
    if (operand.source == nullptr) {
      bytes = Bytes{piece.data[role] + types.Bytes(role, first - piece.first), piece.lease};
    } else if (strided_[role] != nullptr) {
      bytes = Bytes{strided_[role]->origin, operand.source};
    } else {
      bytes = operand.source->ReadOn(backend, types.Stored(role, first), types.Stored(role, count));
    }
    if (!bytes.ok()) return failed_role_ = role, bytes.status();
    span.data[role] = bytes->data, span.memory[role] = pair_->memory[role];
    batch.leases.push_back(std::move(bytes->lease));
    batch.bytes_by_route[operand.route] += types.Bytes(role, count);
  }
  batch.bytes += count * tile_cost_ / kTileElements;
  return span;
}

}  // namespace tensorcmp
