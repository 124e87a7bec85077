// A TOSA test's desc.json says how to judge each output, and what the bytes in its files mean.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

struct TosaFiles {
  std::string description;
  std::optional<std::string> output_name;  // It may be left out if the test has one output.
  // Kept by Role. A block-scaled output has two files in each: its data, and then its scales.
  std::array<std::vector<std::string>, kLoopRoles> results;
};

// Returns a pair for the output and one for its scales, if it has any, with their own options. An
// error is about the description, or a file that is missing or damaged. Whatever does not fit the
// description is a tensor's fault, with the code kInvalidArgument.
absl::StatusOr<std::vector<TensorPair>> OpenTosaTest(const TosaFiles& files);

}  // namespace tensorcmp
