// A pickle may hold Python and NumPy numbers besides PyTorch tensors. These functions read them.
#pragma once

#include <optional>
#include <unordered_map>

#include "client/formats/content.h"
#include "client/formats/pickle.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

// The tensors that it returns own copies of the pickle's bytes.
class PickleNumbers {
 public:
  // Reads a number, or rectangular nested lists and tuples of numbers. It counts each value that it
  // examines in `visits`, and gives up once that exceeds kMaxPickleSteps.
  static std::optional<Tensor> ReadPlain(const PickleValue& value, int64_t& visits);
  // Reads a NumPy array or scalar of anything but objects and text.
  std::optional<Tensor> ReadNumpy(const PickleValue& value);
  // Reads bytes, or a number that no DType can hold.
  std::optional<Tensor> ReadOpaque(const PickleValue& value);

 private:
  std::optional<Content> BytesOf(const PickleValue& value);

  // The key is the address of the bytes, since a pickle can refer to the same ones many times.
  std::unordered_map<const char*, Content> copies_;
};

// Returns the item list of a NumPy array of objects, or else null.
const PickleValue* NumpyObjectItems(const PickleValue& value);

// Returns whether `value` is a date, a device, NumPy text or the like, which holds no results.
bool IsMetadataObject(const PickleValue& value);

}  // namespace tensorcmp
