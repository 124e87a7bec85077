// The tensors in a PyTorch pickle: calls of its rebuild functions on a storage.
#pragma once

#include "client/formats/content.h"
#include "client/formats/pickle.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

// How much of its storage a tensor reads.
enum class StorageUse : uint8_t { kWhole, kPart };

struct TorchStorages {
  std::function<absl::StatusOr<Content>(std::string_view key, StorageUse use)> open;
  bool is_big_endian = false;
};

// What a persistent ID says of its storage.
struct TorchStorage {
  std::string_view key;
  DType type = DType::kU8;
  int64_t size_bytes = 0;

  static absl::StatusOr<TorchStorage> Of(const PickleValue& external);
};

// A bare storage counts as a vector.
bool IsTorchTensor(const PickleValue& value);
// The states of a tensor that has attributes, or is of a subclass.
std::vector<const PickleValue*> TorchAttributes(const PickleValue& tensor);
absl::StatusOr<Tensor> ReadTorchTensor(const PickleValue& value, const TorchStorages& storages);

}  // namespace tensorcmp
