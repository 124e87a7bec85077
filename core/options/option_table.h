// One table lists the comparison options, with a row for each field of v1::Options. Flags, policy
// keys, Python's keywords, their help and their range checks all come from it.
#pragma once

#include <limits>
#include <span>

#include "base/flag.h"
#include "tensorcmp/v1/options.pb.h"

namespace tensorcmp {

// Chooses the heading of the help that an option is under. An option in kNone has no flag.
enum class OptionGroup : uint8_t { kNone, kRule, kBaseline, kDotProduct, kMask, kOutput };

struct OptionInfo {
  const google::protobuf::FieldDescriptor& field() const;
  // Returns the name with dashes in place of underscores, as flags and policies spell it.
  std::string key() const;
  // Returns whether its value is one word, such as a rule's name.
  bool takes_word() const;

  std::string_view name;
  OptionGroup group;
  std::string_view form;  // The help shows this placeholder. A switch has none.
  std::string help;
  // A number must lie in this range, and otherwise the error ends with `requirement`.
  double least = 0, most = std::numeric_limits<double>::infinity();
  std::string requirement;
};

std::span<const OptionInfo> OptionTable();
// Returns null if no option has that field name.
const OptionInfo* FindOption(std::string_view name);

// Fails if the option is a number outside its range.
absl::Status CheckOptionRange(const OptionInfo& option, const v1::Options& options);

// Parses text such as "1e-3", "dot-product" or "all" into an option. A list is appended to.
absl::Status SetOption(const OptionInfo& option, std::string_view text, v1::Options& options);

// Returns the flags of one group, which store into `options`.
std::vector<Flag> OptionFlags(OptionGroup group, v1::Options& options);

}  // namespace tensorcmp
