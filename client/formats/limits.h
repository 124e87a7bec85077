// These limits bound a reader's time and memory. Each is far above what real files need.
#pragma once

#include "base/status.h"
#include "core/limits.h"

namespace tensorcmp {

inline constexpr int64_t kMaxTensors = kMaxPairsPerCall;  // This is per file or folder.
inline constexpr int64_t kMaxNpyHeaderBytes = 1 << 20;
// This is safetensors' own limit. It also applies to a shard index and to a pickle.
inline constexpr int64_t kMaxHeaderBytes = 100'000'000;
inline constexpr int64_t kMaxManifestBytes = 256 << 20;
inline constexpr int64_t kMaxNesting = 64;  // This applies to containers and to folders.
// This bounds a pickle's opcodes, and its values when shared ones are counted at each use.
inline constexpr int64_t kMaxPickleSteps = 1 << 23;
// This bounds the total length of those values' dotted paths.
inline constexpr int64_t kMaxPathBytes = 1 << 28;
// Deflate cannot exceed this ratio, so a member that claims more is damaged.
inline constexpr int64_t kMaxInflation = 1032;
// This bounds the size of a view that repeats elements of its storage.
inline constexpr int64_t kMaxExpandedElements = int64_t{1} << 32;
// The HDF5 library holds a whole chunk in memory.
inline constexpr int64_t kMaxChunkBytes = int64_t{1} << 32;
inline constexpr int64_t kMaxCellBytes = 4096;  // A cell is a word or number in text.

inline absl::Status CheckLimit(std::string_view what, int64_t count, int64_t limit) {
  if (count <= limit) return absl::OkStatus();
  return Invalid("it has more than the limit of ", limit, " ", what);
}

}  // namespace tensorcmp
