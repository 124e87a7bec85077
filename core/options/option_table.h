// The table of comparison options. Flags, policy keys, Python's keywords, their help and the checks
// of their ranges all come from it. Each row is a field of v1::Options.
#pragma once

#include <limits>
#include <span>

#include "base/flag.h"
#include "tensorcmp/v1/options.pb.h"

namespace tensorcmp {

// The heading of the help that an option is under. kNone has no flag.
enum class OptionGroup : uint8_t { kNone, kRule, kBaseline, kDotProduct, kMask, kOutput };

struct OptionInfo {
  const google::protobuf::FieldDescriptor& field() const;
  // With dashes in place of underscores, as flags and policies have it.
  std::string key() const;

  std::string_view name;
  OptionGroup group;
  std::string_view form;  // It is empty for a switch.
  std::string help;
  // A number must lie in this range, and otherwise the error ends with `requirement`.
  double least = 0, most = std::numeric_limits<double>::infinity();
  std::string requirement;
};

std::span<const OptionInfo> OptionTable();
// Null if no option has that field's name.
const OptionInfo* FindOption(std::string_view name);

// Fails if the option is a number outside its range.
absl::Status CheckOptionRange(const OptionInfo& option, const v1::Options& options);

// Sets an option from text as it is typed, such as "1e-3", "dot-product" or "all". A list gains it.
absl::Status SetOption(const OptionInfo& option, std::string_view text, v1::Options& options);

// The flags of one group, which store into `options`.
std::vector<Flag> OptionFlags(OptionGroup group, v1::Options& options);

}  // namespace tensorcmp
