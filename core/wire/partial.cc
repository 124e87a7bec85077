#include "core/wire/partial.h"

#include <algorithm>

namespace tensorcmp {

v1::PartialResult ToWire(const Partial& partial) {
  v1::PartialResult message;
  message.mutable_sums()->Assign(partial.sums.begin(), partial.sums.end());
  message.mutable_ranges()->Assign(partial.ranges.begin(), partial.ranges.end());
  message.mutable_counts()->Assign(partial.counts.begin(), partial.counts.end());
  for (const auto& [value, element] : partial.extrema) {
    v1::PartialResult::Extremum& extremum = *message.add_extrema();
    extremum.set_value(value), extremum.set_index(element.index);
    extremum.mutable_bits()->Assign(element.bits.begin(), element.bits.end());
  }
  return message;
}

std::optional<Partial> FromWire(const v1::PartialResult& message, int64_t first) {
  const auto copy = [](const auto& from, auto& to) {
    if (std::ssize(from) != std::ssize(to)) return false;
    std::ranges::copy(from, to.begin());
    return true;
  };
  Partial partial;
  bool fits = copy(message.sums(), partial.sums) && copy(message.ranges(), partial.ranges) &&
              copy(message.counts(), partial.counts) && message.extrema_size() == kExtremumCount;
  for (int kind = 0; kind < kExtremumCount && fits; ++kind) {
    const v1::PartialResult::Extremum& extremum = message.extrema(kind);
    partial.extrema[kind] = {extremum.value(), {first + extremum.index()}};
    fits = copy(extremum.bits(), partial.extrema[kind].element.bits);
  }
  return fits ? std::optional(partial) : std::nullopt;
}

}  // namespace tensorcmp
