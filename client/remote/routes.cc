#include "client/remote/routes.h"

#include <algorithm>

#include "client/lib/client.h"
#include "core/pass/batch.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

bool IsSmallScale(const RouteQuery& operand) {
  return operand.role >= kTensorRoles && FitsInHeader(operand.tensor());
}

// A pair that is answered from its header needs no bytes at all.
bool NeedsBytes(const RouteQuery& operand) {
  return operand.pair.ComparedCount() > 0 && !IsSmallScale(operand);
}

bool IsOnGpu(const RouteQuery& operand) {
  return NeedsBytes(operand) && !operand.tensor().source->memory().is_host();
}

// A stream takes a byte of the mask for each element, so a small one that is broadcast goes whole.
bool GoesInline(const RouteQuery& operand) {
  if (operand.role != kMask) return IsSmallScale(operand);
  const int64_t size = SizeBytes(operand.tensor().type, CountOf(operand.tensor().shape));
  return size <= 4 << 20 && size < operand.pair.ComparedCount();
}

bool HasHash(const RouteQuery& operand) {
  return operand.pair.ComparedCount() > 0 && !operand.tensor().source->sha256().empty();
}

bool MayGoByRange(const RouteQuery& operand) {
  return operand.wants_file_range && NeedsBytes(operand) && !IsOnGpu(operand) &&
         (operand.role < kTensorRoles || operand.tensor().source->FileRangeFrom(0).ok());
}

absl::StatusOr<std::shared_ptr<std::byte>> CopyOnGpu(const Tensor& tensor, int64_t count) {
  const int gpu = tensor.source->memory().gpu;
  TENSORCMP_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> copy,
                             TakeGpuBuffer(gpu, SizeBytes(tensor.type, count)));
  const int64_t step =
      tensor.source->address() != nullptr ? count : kBatchBytes / SizeBytes(tensor.type);
  for (int64_t first = 0; first < count; first += step) {
    const int64_t size = std::min(step, count - first);
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, tensor.source->Read(first, size));
    TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(gpu, copy.get() + SizeBytes(tensor.type, first),
                                          bytes.data, SizeBytes(tensor.type, size)));
  }
  return copy;
}

absl::Status Export(const std::byte* address, int gpu, v1::Operand& operand) {
  if (address == nullptr) return Invalid("its elements are not dense and row-major");
  TENSORCMP_ASSIGN_OR_RETURN(const std::span<const Gpu> gpus, VisibleGpus());
  TENSORCMP_ASSIGN_OR_RETURN(const ExportedMemory exported, ExportMemory(address));
  v1::DeviceHandle& handle = *operand.mutable_device_handle();
  handle.set_handle(exported.handle);
  handle.set_offset_bytes(exported.offset_bytes);
  handle.set_gpu_uuid(gpus[gpu].uuid);
  return absl::OkStatus();
}

absl::Status PrepareHandle(const Tensor& tensor, PreparedOperand out) {
  TENSORCMP_RETURN_IF_ERROR(
      Export(tensor.source->address(), tensor.source->memory().gpu, out.message));
  out.held.push_back({out.message.device_handle().handle(), tensor.source});
  return absl::OkStatus();
}

absl::Status PrepareCopy(const Tensor& tensor, PreparedOperand out) {
  const int64_t count = CountOf(tensor.shape);
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> copy, CopyOnGpu(tensor, count));
  TENSORCMP_RETURN_IF_ERROR(Export(copy.get(), tensor.source->memory().gpu, out.message));
  out.held.push_back({out.message.device_handle().handle(), copy});
  out.copied_bytes += SizeBytes(tensor.type, count);
  return absl::OkStatus();
}

absl::Status PrepareInline(const Tensor& tensor, PreparedOperand out) {
  const int64_t count = CountOf(tensor.shape);
  TENSORCMP_ASSIGN_OR_RETURN(
      const Bytes bytes, count > 0 ? ReadOnHost(*tensor.source, tensor.type, 0, count) : Bytes{});
  out.message.set_data(AsText(bytes, SizeBytes(tensor.type, count)));
  return absl::OkStatus();
}

absl::Status PrepareRange(const Tensor& tensor, PreparedOperand out) {
  TENSORCMP_ASSIGN_OR_RETURN(v1::FileRange range, tensor.source->FileRangeFrom(0));
  if (!range.has_size_bytes()) range.set_size_bytes(tensor.size_bytes());
  *out.message.mutable_file_range() = std::move(range);
  return absl::OkStatus();
}

absl::Status PrepareStored(const Tensor& tensor, PreparedOperand out) {
  out.message.mutable_stored()->set_sha256(tensor.source->sha256());
  return absl::OkStatus();
}

// The fastest comes first.
constexpr auto kRoutes = std::to_array<RouteRow>({
    {v1::ROUTE_DEVICE_HANDLE, IsOnGpu, PrepareHandle, true, v1::ERROR_REASON_DEVICE_HANDLE},
    {v1::ROUTE_DEVICE_COPY, IsOnGpu, PrepareCopy, true, v1::ERROR_REASON_DEVICE_HANDLE},
    {v1::ROUTE_STORE, HasHash, PrepareStored, false, v1::ERROR_REASON_STORE},
    {v1::ROUTE_INLINE, GoesInline, PrepareInline, false, v1::ERROR_REASON_READ},
    {v1::ROUTE_FILE_RANGE, MayGoByRange, PrepareRange, true, v1::ERROR_REASON_FILE_RANGE},
    {v1::ROUTE_STREAM, [](const RouteQuery&) { return true; },
     [](const Tensor&, PreparedOperand) { return absl::OkStatus(); }, false, v1::ERROR_REASON_READ},
});

}  // namespace

const RouteRow& RowOf(v1::Route route) {
  return *std::ranges::find(kRoutes, route, &RouteRow::route);
}

v1::Route NextRoute(const RouteQuery& operand, v1::Route after) {
  const RouteRow* row = after == v1::ROUTE_UNSPECIFIED ? kRoutes.data() : &RowOf(after) + 1;
  while (!row->applies(operand)) ++row;
  return row->route;
}

v1::Route FirstByValueRoute(const RouteQuery& operand) {
  const auto fits = [&](const RouteRow& row) { return !row.is_reference && row.applies(operand); };
  return std::ranges::find_if(kRoutes, fits)->route;
}

}  // namespace tensorcmp
