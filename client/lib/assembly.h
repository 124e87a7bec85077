// An assembly makes some of a side's tensors from others, before the two sides are paired.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// The tensors that match and get one name are combined, and then sliced, permuted and reshaped.
struct Assembly {
  enum class Combine : uint8_t { kNone, kJoin, kSum, kReplicated };
  // As in Python, a negative bound counts from the end.
  struct Range {
    std::optional<int64_t> start, stop;
  };

  // These are regular expressions for whole names. Tensors combine in the order of these, and
  // then in the natural order of their names.
  std::vector<std::string> from;
  std::string name = "\\0";
  Combine combine = Combine::kNone;
  int64_t axis = 0;
  std::vector<Range> slice;                // The axes after these stay whole.
  std::optional<Dims> permutation, shape;  // One size may be -1.
  bool keeps_sources = false;
  bool is_optional = false;  // If set, `from` may match nothing.
  std::string place;         // Errors start with this.
};

// Parses a text such as ":, 0:32000".
absl::StatusOr<std::vector<Assembly::Range>> ParseSlice(std::string_view text);
absl::Status CheckAssembly(const Assembly& assembly);

// Applies each in turn, so one can use what another has made. A tensor that cannot be made gets a
// fault.
absl::Status Assemble(std::span<const Assembly> assemblies, std::vector<Tensor>& tensors);

}  // namespace tensorcmp
