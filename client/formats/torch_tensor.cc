#include <algorithm>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/formats/limits.h"
#include "client/formats/torch.h"
#include "client/lib/rearrange.h"

namespace tensorcmp {
namespace {

using Form = PickleValue::Form;
using enum PickleValue::ObjectPart;

// Older types have a storage class. For newer ones, the tensor names its dtype.
constexpr auto kTorchTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"DoubleStorage", DType::kF64},
    {"FloatStorage", DType::kF32},
    {"HalfStorage", DType::kF16},
    {"BFloat16Storage", DType::kBf16},
    {"CharStorage", DType::kI8},
    {"ShortStorage", DType::kI16},
    {"IntStorage", DType::kI32},
    {"LongStorage", DType::kI64},
    {"ByteStorage", DType::kU8},
    {"BoolStorage", DType::kBool},
    {"ComplexFloatStorage", DType::kC64},
    {"ComplexDoubleStorage", DType::kC128},
    {"QInt8Storage", DType::kI8},
    {"QUInt8Storage", DType::kU8},
    {"QInt32Storage", DType::kI32},
    {"QUInt4x2Storage", DType::kU4x2},
    {"UntypedStorage", DType::kU8},
    {"uint16", DType::kU16},
    {"uint32", DType::kU32},
    {"uint64", DType::kU64},
    {"float8_e4m3fn", DType::kF8e4m3fn},
    {"float8_e5m2", DType::kF8e5m2},
    {"float8_e4m3fnuz", DType::kF8e4m3fnuz},
    {"float8_e5m2fnuz", DType::kF8e5m2fnuz},
    {"float8_e8m0fnu", DType::kF8e8m0},
    {"float4_e2m1fn_x2", DType::kF4e2m1x2},
});

absl::StatusOr<DType> TypeNamed(const PickleValue& name) {
  for (const auto& [text, type] : kTorchTypes) {
    if (name.form == Form::kName && name[1].text == text) return type;
  }
  return Invalid("its type ", Quoted(name.FullName()), " is not supported");
}

absl::StatusOr<int64_t> Size(const PickleValue& value) {
  if (value.form == Form::kInteger && value.integer >= 0 && value.integer <= kMaxElements) {
    return value.integer;
  }
  return Invalid("a size, stride or offset is not a whole number from 0 to 2^56");
}

// Returns how many storage elements lie from a view's first element to its last.
absl::StatusOr<int64_t> ViewExtent(const Dims& shape, const Dims& strides, int64_t available) {
  int64_t extent = 1;
  for (size_t axis = 0; axis < shape.size() && extent <= available; ++axis) {
    const bool is_far = strides[axis] > 0 && shape[axis] - 1 > available / strides[axis];
    extent += is_far ? available : (shape[axis] - 1) * strides[axis];
  }
  if (extent <= available) return extent;
  return Invalid("the view ", DimsText(shape), " with the strides ", DimsText(strides),
                 " reaches past the end of its storage");
}

absl::StatusOr<Content> OpenStorage(const TorchStorage& storage, StorageUse use,
                                    const TorchStorages& storages) {
  TENSORCMP_ASSIGN_OR_RETURN(Content content, storages.open(storage.key, use));
  if (content.size() == storage.size_bytes) return content;
  return Invalid("its storage has ", content.size(), " bytes in place of ", storage.size_bytes);
}

absl::StatusOr<Tensor> ReadStorage(const PickleValue& external, const TorchStorages& storages) {
  TENSORCMP_ASSIGN_OR_RETURN(const TorchStorage storage, TorchStorage::Of(external));
  TENSORCMP_ASSIGN_OR_RETURN(const Content content,
                             OpenStorage(storage, StorageUse::kWhole, storages));
  SharedSource source = content.Elements(storage.type);
  if (storages.is_big_endian) source = SwapBytes(source, storage.type);
  return Tensor{"", storage.type, {CountIn(storage.type, content.size())}, source};
}

// The arguments start with the storage, the offset, the sizes and the strides.
absl::StatusOr<Tensor> ReadView(const PickleValue& arguments, std::optional<DType> own_type,
                                const TorchStorages& storages) {
  TENSORCMP_ASSIGN_OR_RETURN(const TorchStorage storage, TorchStorage::Of(arguments[0]));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t offset, Size(arguments[1]));
  TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, TorchSizes(arguments[2]));
  TENSORCMP_ASSIGN_OR_RETURN(Dims strides, TorchSizes(arguments[3]));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  if (strides.size() != shape.size()) return Invalid("it has not one stride for each axis");
  const DType type = own_type.value_or(storage.type);
  if (count == 0) return ViewTensor(type, shape, {});

  TENSORCMP_ASSIGN_OR_RETURN(
      const int64_t extent, ViewExtent(shape, strides, CountIn(type, storage.size_bytes) - offset));
  const bool is_whole = count >= extent && SizeBytes(type, extent) == storage.size_bytes;
  TENSORCMP_ASSIGN_OR_RETURN(
      const Content content,
      OpenStorage(storage, is_whole ? StorageUse::kWhole : StorageUse::kPart, storages));
  if (count > extent) {
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("repeated elements", count, kMaxExpandedElements));
  }
  const auto size = static_cast<int>(SizeBytes(type));
  for (int64_t& stride : strides) stride *= size;
  const Layout layout = Layout::Of(size, shape, strides);
  if (IsPacked(type) && (offset != 0 || !layout.is_dense())) {
    return Invalid("it is a view of packed elements, which is not supported");
  }
  SharedSource source = content.Elements(type, offset * size);
  if (!IsPacked(type)) source = MakeViewSource(source, type, extent, layout);
  return Tensor{"", type, shape, storages.is_big_endian ? SwapBytes(source, type) : source};
}

// A conjugate or negative view shares its storage, and says so in its metadata.
absl::Status ApplySigns(const PickleValue& metadata, Tensor& tensor) {
  bool flips[2] = {};  // They apply to the real and the imaginary part.
  for (size_t i = 0; metadata.form == Form::kDict && i < metadata.items.size(); i += 2) {
    const std::string_view key = metadata[i].text;
    if (key != "conj" && key != "neg") return Invalid("it has the unknown property ", Quoted(key));
    if (metadata[i + 1].integer == 0) continue;
    flips[0] ^= key == "neg";
    flips[1] ^= true;
  }
  if (!flips[0] && !flips[1]) return absl::OkStatus();
  if (!Info(tensor.type).has_infinity()) return Invalid("it is a negative view of no float type");
  const int64_t size = SizeBytes(tensor.type), part = SizeBytes(Info(tensor.type).carrier);
  tensor.source =
      MakeTransformedSource(tensor.source, tensor.type, [=](std::byte* bytes, int64_t end) {
        for (int64_t at = 0; at < end; at += part) {
          if (flips[at % size / part]) bytes[at + part - 1] ^= std::byte{0x80};
        }
      });
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ReadDense(const PickleValue& arguments, bool names_type,
                                 const TorchStorages& storages) {
  std::optional<DType> type;
  if (names_type) {
    TENSORCMP_ASSIGN_OR_RETURN(type, TypeNamed(arguments[6]));
  }
  // PyTorch counts a byte of this type as one element.
  const bool counts_bytes = type == DType::kF4e2m1x2;
  TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor,
                             ReadView(arguments, counts_bytes ? DType::kU8 : type, storages));
  if (counts_bytes) return Reinterpret(tensor, *type);
  TENSORCMP_RETURN_IF_ERROR(ApplySigns(arguments[names_type ? 7 : 6], tensor));
  return tensor;
}

absl::StatusOr<Tensor> ReadQuantized(const PickleValue& arguments, const TorchStorages& storages) {
  TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor, ReadView(arguments, std::nullopt, storages));
  const auto parameter = [&](const PickleValue& value) -> absl::StatusOr<Tensor> {
    if (value.form == Form::kFloat) return ScalarTensor(value.number);
    if (value.form == Form::kInteger) return ScalarTensor(static_cast<double>(value.integer));
    if (value.FullName() != "torch._utils._rebuild_tensor_v2") {
      return Invalid("its scale or zero point is neither a number nor a tensor");
    }
    return ReadDense(value[kArguments], false, storages);
  };
  const PickleValue& scheme = arguments[4];
  Quantization quantization;
  TENSORCMP_ASSIGN_OR_RETURN(quantization.scale, parameter(scheme[1]));
  TENSORCMP_ASSIGN_OR_RETURN(quantization.zero_point, parameter(scheme[2]));
  if (scheme[0].FullName().starts_with("torch.per_channel_affine")) {
    TENSORCMP_ASSIGN_OR_RETURN(const int64_t axis, Size(scheme[3]));
    quantization.blocks.axis = static_cast<int>(std::min<int64_t>(axis, kMaxRank));
  } else if (scheme[0].FullName() != "torch.per_tensor_affine") {
    return Invalid("its scheme ", Quoted(scheme[0].FullName()), " is not supported");
  }
  TENSORCMP_RETURN_IF_ERROR(
      Blocks::Resolve(tensor.shape, quantization.scale.shape, quantization.blocks).status());
  tensor.quantization = std::make_shared<Quantization>(std::move(quantization));
  return tensor;
}

absl::StatusOr<Tensor> Rebuild(const PickleValue* callable, const PickleValue* arguments,
                               const TorchStorages& storages) {
  for (int depth = 0; depth < kMaxNesting; ++depth) {
    const std::string_view how = absl::StripPrefix((*callable)[1].text, "_rebuild_");
    if (how == "tensor" || how == "tensor_v2" || how == "tensor_v3") {
      return ReadDense(*arguments, how == "tensor_v3", storages);
    }
    if (how == "qtensor") return ReadQuantized(*arguments, storages);
    if (how.starts_with("parameter") || how == "device_tensor_from_cpu_tensor") {
      callable = (*arguments)[0].At(kCallable);
      arguments = (*arguments)[0].At(kArguments);
    } else if (how.starts_with("from_type")) {  // The tensor is of a subclass, or has attributes.
      callable = arguments->At(0);
      arguments = arguments->At(2);
    } else if (how == "sparse_tensor") {
      return Invalid("it is sparse, which is not supported; save it after to_dense()");
    } else if (how == "meta_tensor_no_storage") {
      return Invalid("it was on the meta device, and so has no values");
    } else {
      return Invalid("it is made by ", Quoted(callable->FullName()), ", which is not supported");
    }
  }
  return CheckLimit("levels of nesting", kMaxNesting + 1, kMaxNesting);
}

}  // namespace

absl::StatusOr<Dims> TorchSizes(const PickleValue& value) {
  const PickleValue& list = value.FullName() == "torch.Size" ? value[kArguments][0] : value;
  if (list.form != Form::kSequence) return Invalid("its sizes or strides are not a tuple");
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("axes", std::ssize(list.items), kMaxRank));
  Dims sizes;
  for (const PickleValue* item : list.items) {
    TENSORCMP_ASSIGN_OR_RETURN(sizes.emplace_back(), Size(*item));
  }
  return sizes;
}

absl::StatusOr<TorchStorage> TorchStorage::Of(const PickleValue& external) {
  const PickleValue& id = external[0];
  if (external.form != Form::kExternal || id[0].text != "storage" || id[2].form != Form::kText) {
    return Invalid("it has no storage");
  }
  if (id[5].form != Form::kNone) return Invalid("its storage is a view, as before PyTorch 0.4");
  TENSORCMP_ASSIGN_OR_RETURN(const DType type, TypeNamed(id[1]));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, Size(id[4]));
  return TorchStorage{id[2].text, type, count * SizeBytes(type)};
}

bool IsTorchTensor(const PickleValue& value) {
  if (value.form == Form::kExternal) return value[0][0].text == "storage";
  const PickleValue& callable = value[kCallable];
  return value.form == Form::kObject && callable.form == Form::kName &&
         callable[0].text.starts_with("torch") && callable[1].text.starts_with("_rebuild_");
}

std::vector<const PickleValue*> TorchAttributes(const PickleValue& tensor) {
  std::vector<const PickleValue*> states;
  const PickleValue* layer = &tensor;
  for (int depth = 0; depth < kMaxNesting && layer->form == Form::kObject; ++depth) {
    const std::string_view how = (*layer)[kCallable][1].text;
    const PickleValue& arguments = (*layer)[kArguments];
    states.push_back(layer->At(kState));
    if (how.starts_with("_rebuild_from_type") || how == "_rebuild_parameter_with_state") {
      states.push_back(arguments.At(3));
    }
    if (!how.starts_with("_rebuild_parameter")) break;
    layer = arguments.At(0);
  }
  std::erase_if(states, [](const PickleValue* state) { return state->form == Form::kNone; });
  return states;
}

absl::StatusOr<Tensor> ReadTorchTensor(const PickleValue& value, const TorchStorages& storages) {
  if (value.form == Form::kExternal) return ReadStorage(value, storages);
  return Rebuild(value.At(kCallable), value.At(kArguments), storages);
}

}  // namespace tensorcmp
