// Reads a pickle as data. Nothing is imported and nothing is called: a call is only recorded.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace tensorcmp {

struct PickleValue {
  enum class Form : uint8_t {
    kNone,
    kBool,
    kInteger,
    kFloat,
    kText,
    kOther,     // Bytes, or an integer of more than 64 bits.
    kName,      // Of a class or function: items are its module and its name.
    kSequence,  // A list, a tuple or a set.
    kDict,      // Items are keys and values in turn.
    kObject,    // Items are what made it, its arguments, its state, a list's items and a dict's.
    kExternal,  // A persistent ID, which is the only item.
  };
  enum ObjectPart : uint8_t { kMaker, kArguments, kState, kListed, kMapped };

  Form form = Form::kNone;
  int64_t integer = 0;
  double number = 0;
  std::string_view text;
  std::vector<PickleValue*> items;  // They may be shared, and may lead back to this value.

  // A value of the form kNone if there is no such item.
  const PickleValue& operator[](size_t index) const;
  const PickleValue* At(size_t index) const { return &(*this)[index]; }
  // "module.name" for a name, that of the maker for an object, and otherwise empty.
  std::string FullName() const;
};

class Pickle {
 public:
  // Reads one pickle of protocol 2 to 5 from the start of `bytes`, and removes it from them. The
  // result lives as long as both this object and the bytes.
  absl::StatusOr<const PickleValue*> Read(std::string_view& bytes);

  // Every kExternal value so far.
  const std::vector<const PickleValue*>& externals() const { return externals_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::vector<const PickleValue*> externals_;
  int64_t steps_ = 0;
};

}  // namespace tensorcmp
