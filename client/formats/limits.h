// What a file must stay within. Each is far above real use, and bounds a reader's time and memory.
#pragma once

#include "base/status.h"
#include "core/limits.h"

namespace tensorcmp {

inline constexpr int64_t kMaxTensors = kMaxPairsPerCall;  // In a file or a folder.
inline constexpr int64_t kMaxNpyHeaderBytes = 1 << 20;
// Of a safetensors header, where it is the format's own limit, of an index and of a pickle.
inline constexpr int64_t kMaxHeaderBytes = 100'000'000;
inline constexpr int64_t kMaxNesting = 64;  // Of containers, and of folders.
// The steps in a pickle, and the values that it has once shared ones are counted each time.
inline constexpr int64_t kMaxPickleSteps = 1 << 23;
// The dotted paths of all those values.
inline constexpr int64_t kMaxPathBytes = 1 << 28;
// Deflate can do no better, so a member that claims more is damaged.
inline constexpr int64_t kMaxInflation = 1032;
// The elements of a view that repeats those of its storage.
inline constexpr int64_t kMaxExpandedElements = int64_t{1} << 32;
inline constexpr int64_t kMaxCellBytes = 4096;  // Of a word or a number in text.

inline absl::Status CheckLimit(std::string_view what, int64_t count, int64_t limit) {
  if (count <= limit) return absl::OkStatus();
  return Invalid("it has more than the limit of ", limit, " ", what);
}

}  // namespace tensorcmp
