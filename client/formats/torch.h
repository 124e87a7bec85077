// The PyTorch reader's parts share these. A tensor is pickled as a rebuild call on a storage.
#pragma once

#include "client/formats/content.h"
#include "client/formats/pickle.h"
#include "client/formats/tensor_file.h"

namespace tensorcmp {

// Says how much of its storage a tensor reads.
enum class StorageUse : uint8_t { kWhole, kPart };

struct TorchStorages {
  std::function<absl::StatusOr<Content>(std::string_view key, StorageUse use)> open;
  bool is_big_endian = false;
};

// Holds what a persistent ID says about its storage.
struct TorchStorage {
  std::string_view key;
  DType type = DType::kU8;
  int64_t size_bytes = 0;

  static absl::StatusOr<TorchStorage> Of(const PickleValue& external);
};

// Reads a tuple or a torch.Size.
absl::StatusOr<Dims> TorchSizes(const PickleValue& value);
// A bare storage counts as a vector.
bool IsTorchTensor(const PickleValue& value);
// Returns the pickled states of a tensor that has attributes or is of a subclass.
std::vector<const PickleValue*> TorchAttributes(const PickleValue& tensor);
absl::StatusOr<Tensor> ReadTorchTensor(const PickleValue& value, const TorchStorages& storages);

// Adds every tensor and every other number to `out`, named by its dotted path after `prefix`.
absl::Status WalkTorchPickle(const PickleValue& root, const TorchStorages& storages,
                             const std::string& prefix, TensorFile& out);

// Appends the numbers and booleans in TorchScript code, which holds constants such as a layer's
// `eps`. It ignores names, because they change from one save to the next.
void AddScriptNumbers(std::string_view code, std::vector<double>& numbers);

}  // namespace tensorcmp
