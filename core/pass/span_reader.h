// Every pass gets its spans from an open pair's sources through this reader.
#pragma once

#include "core/pass/batch.h"
#include "core/pass/open_pair.h"
#include "core/sources/retiler.h"

namespace tensorcmp {

class SpanReader {
 public:
  // The reader takes those of `roles` that the pair has. The pair outlives it.
  SpanReader(const OpenPair& pair, const ByRole<bool>& roles);

  // Returns which of its operands come in chunks.
  ByRole<bool> streamed() const;
  // Returns the most elements for one span, which is a power of two. The results of a tile take
  // `tile_bytes`.
  int64_t MaxCount(int64_t tile_bytes) const;
  // Reads `count` elements from `first` on, which lie in `piece` if any operand is streamed. The
  // batch keeps their memory alive and counts it. The span has no tally yet.
  absl::StatusOr<Span> Read(Backend& backend, int64_t first, int64_t count, const Piece& piece,
                            Batch& batch);
  int failed_role() const { return failed_role_; }

 private:
  const OpenPair* pair_;
  ByRole<bool> reads_{};
  ByRole<const StridedArray*> strided_{};  // The backend gathers these operands.
  int64_t tile_cost_ = 0;                  // A tile counts as so many bytes of a batch.
  int failed_role_ = 0;
};

}  // namespace tensorcmp
