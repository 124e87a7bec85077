// A pickle is read as data. Nothing is imported or called; a call is only recorded.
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
    kOther,     // `text` holds bytes, or an integer of more than 64 bits.
    kName,      // The items are the module and the name of a class or function.
    kSequence,  // The value is a list, a tuple or a set.
    kDict,      // The items are keys and values in turn.
    kObject,    // ObjectPart indexes the items.
    kExternal,  // The only item is a persistent ID.
  };
  enum ObjectPart : uint8_t { kCallable, kArguments, kState, kListItems, kDictItems };

  Form form = Form::kNone;
  int64_t integer = 0;
  double number = 0;
  std::string_view text;
  std::vector<PickleValue*> items;  // They may be shared, and may lead back to this value.

  // Returns a value of the form kNone if there is no such item.
  const PickleValue& operator[](size_t index) const;
  const PickleValue* At(size_t index) const { return &(*this)[index]; }
  // Returns "module.name" for a name or for an object's callable, and otherwise "".
  std::string FullName() const;
};

class Pickle {
 public:
  // Reads one pickle of protocol 2 to 5 from the start of `bytes`, and removes it from them. The
  // result lives as long as both this object and the bytes.
  absl::StatusOr<const PickleValue*> Read(std::string_view& bytes);

  // Returns every kExternal value that has been read so far.
  const std::vector<const PickleValue*>& externals() const { return externals_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::vector<const PickleValue*> externals_;
  int64_t steps_ = 0;
};

}  // namespace tensorcmp
