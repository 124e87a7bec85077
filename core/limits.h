// A request must stay within these limits, which bound the server's memory far above real use.
// Shapes are limited by kMaxRank and kMaxElements.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorcmp {

inline constexpr int kMaxMessageBytes = 16 << 20;
// Entries are pairs, values, axes and so on. Two bytes on the wire may become a hundred in memory.
inline constexpr int kMaxMessageEntries = 1 << 20;
inline constexpr int64_t kMaxPairsPerCall = 1 << 20;
inline constexpr size_t kMaxNameBytes = 4096;
// Every summary repeats the options, and a result for each of their gates.
inline constexpr size_t kMaxOptionsBytes = 4096;
inline constexpr int64_t kMaxListedPerPair = 1 << 24;
// Scales and zero points that do not follow the elements in order are held whole.
inline constexpr int64_t kMaxSpreadBytes = 16 << 20;
inline constexpr int kMismatchesPerMessage = 1000;

}  // namespace tensorcmp
