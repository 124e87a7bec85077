#include "client/lib/tensor.h"

#include "core/sources/factories.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

// Holds the offsets, from element 0, of a tensor's lowest and highest bytes.
struct Extent {
  int64_t low = 0;
  int64_t high = 0;
};

// Also fills in the strides of a dense tensor. The shape must not be empty of elements.
absl::StatusOr<Extent> MeasureExtent(View& view) {
  if (view.data == nullptr) return Invalid("the tensor has elements, but its address is null");
  if (view.byte_strides.empty()) view.byte_strides = DenseStrides(view.shape, SizeBytes(view.type));
  if (view.byte_strides.size() != view.shape.size()) {
    return Invalid("the strides ", DimsText(view.byte_strides), " do not fit the shape ",
                   DimsText(view.shape));
  }
  Extent extent{0, SizeBytes(view.type) - 1};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t stride = view.byte_strides[axis];
    int64_t& end = stride < 0 ? extent.low : extent.high;
    int64_t reach = 0;
    if (__builtin_mul_overflow(stride, view.shape[axis] - 1, &reach) ||
        __builtin_add_overflow(end, reach, &end)) {
      return Invalid("the strides ", DimsText(view.byte_strides), " reach outside all memory");
    }
  }
  return extent;
}

// A kernel that reads outside an allocation would leave the caller's CUDA context unusable.
absl::StatusOr<Memory> LocateAll(const std::byte* origin, const Extent& extent) {
  TENSORCMP_ASSIGN_OR_RETURN(const Memory memory, Locate(origin));
  for (const int64_t offset : {extent.low, extent.high}) {
    if (offset == 0) continue;
    TENSORCMP_RETURN_IF_ERROR(
        Within("the shape reaches outside the tensor's memory", Locate(origin + offset).status()));
  }
  return memory;
}

// `wait` is empty for memory that CUDA does not manage.
absl::StatusOr<Tensor> MakeView(View view, std::function<absl::Status()> wait,
                                std::optional<GpuStream> stream = std::nullopt) {
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(view.shape));
  if (count == 0) return ViewTensor(view.type, std::move(view.shape), {});
  const DType type = view.type;
  Dims shape = view.shape;
  if (IsPacked(type)) {
    if (!view.byte_strides.empty()) return Invalid("a packed tensor cannot have strides");
    view.type = DType::kU8, view.shape = {SizeBytes(type, count)};
  }
  TENSORCMP_ASSIGN_OR_RETURN(const Extent extent, MeasureExtent(view));
  const auto* origin = static_cast<const std::byte*>(view.data);
  TENSORCMP_ASSIGN_OR_RETURN(const Memory memory, wait ? LocateAll(origin, extent) : Memory{});
  const Layout layout =
      Layout::Of(static_cast<int>(SizeBytes(view.type)), view.shape, view.byte_strides);
  Tensor tensor{"", type, std::move(shape),
                MakeStridedSource(type, layout, {origin, std::move(view.owner)}, memory),
                std::move(wait)};
  if (!memory.is_host() && !memory.other_context) tensor.awaited = {memory.gpu, stream};
  return tensor;
}

}  // namespace

Tensor ScalarTensor(double value) {
  const auto owner = std::make_shared<const double>(value);
  return *ViewHostTensor({DType::kF64, {}, owner.get(), {}, owner});
}

absl::StatusOr<Tensor> CopyToHost(const Tensor& tensor) {
  constexpr int64_t kPiece = 1 << 20;
  TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  if (tensor.wait) TENSORCMP_RETURN_IF_ERROR(tensor.wait());
  const DType type = tensor.type;
  const int64_t count = CountOf(tensor.shape);
  const auto buffer = MakeBuffer(SizeBytes(type, count));
  for (int64_t first = 0; first < count; first += kPiece) {
    const int64_t taken = std::min(kPiece, count - first);
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, ReadOnHost(*tensor.source, type, first, taken));
    std::copy_n(bytes.data, SizeBytes(type, taken), buffer.get() + SizeBytes(type, first));
  }
  Tensor copy{tensor.name, type, tensor.shape,
              std::make_shared<MemorySource>(type, Bytes{buffer.get(), buffer})};
  if (tensor.quantization == nullptr) return copy;
  Quantization scales = *tensor.quantization;
  TENSORCMP_ASSIGN_OR_RETURN(scales.scale, CopyToHost(scales.scale));
  if (scales.zero_point) {
    TENSORCMP_ASSIGN_OR_RETURN(scales.zero_point, CopyToHost(*scales.zero_point));
  }
  copy.quantization = std::make_shared<Quantization>(std::move(scales));
  return copy;
}

HeapOptional<Tensor>& TensorPair::tensor(int role) {
  return *std::array{&actual, &expected, &bound, &baseline, &mask}[role];
}

ByRole<const Tensor*> TensorPair::operands() const {
  const auto pointer = [](const auto& each) { return each ? &*each : nullptr; };
  ByRole<const Tensor*> all = {pointer(actual), pointer(expected), pointer(bound),
                               pointer(baseline), pointer(mask)};
  for (const Role side : kSides) {
    if (all[side] == nullptr || all[side]->quantization == nullptr) continue;
    all[ScaleOf(side)] = &all[side]->quantization->scale;
    all[ZeroPointOf(side)] = pointer(all[side]->quantization->zero_point);
  }
  return all;
}

int64_t TensorPair::ComparedBytes() const {
  if (ComparedCount() == 0) return 0;
  int64_t bytes = 0;
  for (const Tensor* tensor : operands()) {
    if (tensor != nullptr) bytes += tensor->size_bytes();
  }
  return bytes;
}

int64_t TensorPair::ComparedCount() const {
  if (!actual || !expected || actual->shape != expected->shape) return 0;
  if (bound && bound->shape != expected->shape) return 0;
  if (baseline && baseline->shape != expected->shape) return 0;
  return CountOf(expected->shape);
}

absl::StatusOr<Tensor> ViewTensor(DType type, Dims shape, std::span<const std::byte> bytes) {
  TENSORCMP_RETURN_IF_ERROR(CheckSize(type, shape, std::ssize(bytes)));
  return Tensor{"", type, std::move(shape),
                std::make_shared<MemorySource>(type, Bytes{bytes.data()})};
}

absl::StatusOr<Tensor> ViewHostTensor(View view) { return MakeView(std::move(view), nullptr); }

absl::StatusOr<Tensor> ViewGpuTensor(View view, GpuStream stream) {
  const void* data = view.data;
  return MakeView(std::move(view), [data, stream] { return WaitForStream(data, stream); }, stream);
}

absl::StatusOr<Tensor> ViewGpuTensor(View view) {
  const void* data = view.data;
  return MakeView(std::move(view), [data] { return WaitForAllStreams(data); });
}

}  // namespace tensorcmp
