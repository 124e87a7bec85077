// The numbers in a pickle that are no PyTorch tensors: Python's own, and NumPy's.
#pragma once

#include <optional>
#include <unordered_map>

#include "client/formats/content.h"
#include "client/formats/pickle.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

// What it returns has copies of the pickle's bytes.
class PickleNumbers {
 public:
  // A number, or a rectangular nest of lists and tuples of them. It counts the values that it looks
  // at in `visits`, and gives up where they pass kMaxPickleSteps.
  static std::optional<Tensor> ReadPlain(const PickleValue& value, int64_t& visits);

  // A NumPy array or scalar of anything but objects and text.
  std::optional<Tensor> ReadNumpy(const PickleValue& value);

  // Bytes, and numbers that no type of ours holds.
  std::optional<Tensor> ReadOpaque(const PickleValue& value);

 private:
  std::optional<Content> BytesOf(const PickleValue& value);

  // By the start of their text, since a pickle can refer to the same bytes many times.
  std::unordered_map<const char*, Content> copies_;
};

// The list of a NumPy array of objects, or else null.
const PickleValue* NumpyObjects(const PickleValue& value);

// Whether it is an object such as a date, a device or NumPy's text, whose parts are no results.
bool IsLabel(const PickleValue& value);

}  // namespace tensorcmp
