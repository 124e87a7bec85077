#include "client/lib/shipment.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "core/pair_run.h"
#include "core/sources/mask.h"
#include "core/sources/unpacked.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

// For sending the bytes themselves. A stream takes a byte of the mask for each element, so a small
// one that is broadcast goes in the header.
v1::Route RouteOfBytes(const TensorPair& pair, int role) {
  if (role != kMask) return v1::ROUTE_STREAM;
  const int64_t size = SizeBytes(pair.mask->type, CountOf(pair.mask->shape));
  return size <= 4 << 20 && size < pair.ComparedCount() ? v1::ROUTE_INLINE : v1::ROUTE_STREAM;
}

v1::Route FirstRoute(const TensorPair& pair, int role, const RemoteOptions& options) {
  const Tensor& tensor = *pair.operands()[role];
  const bool is_scale = role >= kTensorRoles;
  if (is_scale && GoesInHeader(tensor)) return v1::ROUTE_INLINE;
  // A pair that is answered from its header needs no bytes at all.
  if (pair.ComparedCount() == 0) return v1::ROUTE_STREAM;
  if (!tensor.source->memory().is_host()) return v1::ROUTE_DEVICE_HANDLE;
  if (RouteOfBytes(pair, role) == v1::ROUTE_INLINE) return v1::ROUTE_INLINE;
  const bool by_range = options.file_ranges && (!is_scale || tensor.source->FileRangeFrom(0).ok());
  return by_range ? v1::ROUTE_FILE_RANGE : v1::ROUTE_STREAM;
}

v1::Route Slower(v1::Route route, const TensorPair& pair, int role) {
  return route == v1::ROUTE_DEVICE_HANDLE ? v1::ROUTE_DEVICE_COPY : RouteOfBytes(pair, role);
}

bool IsByReference(v1::Route route) {
  return route == v1::ROUTE_DEVICE_HANDLE || route == v1::ROUTE_DEVICE_COPY ||
         route == v1::ROUTE_FILE_RANGE;
}

absl::StatusOr<std::shared_ptr<std::byte>> CopyOnGpu(const Tensor& tensor, int64_t count) {
  const int gpu = tensor.source->memory().gpu;
  TENSORCMP_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> copy,
                             AllocateOnGpu(gpu, SizeBytes(tensor.type, count)));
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

}  // namespace

absl::Status CheckServerOffers(v1::Route route, const v1::GetServerInfoResponse& server) {
  const auto found = std::ranges::find(server.routes(), route, &v1::RouteInfo::route);
  if (found == server.routes().end()) return absl::UnimplementedError("the server lacks the route");
  return found->available() ? absl::OkStatus() : absl::FailedPreconditionError(found->reason());
}

absl::Status CheckServerShares(int gpu, const v1::GetServerInfoResponse& server) {
  TENSORCMP_RETURN_IF_ERROR(CheckServerOffers(v1::ROUTE_DEVICE_HANDLE, server));
  TENSORCMP_ASSIGN_OR_RETURN(const std::span<const Gpu> own, VisibleGpus());
  std::vector<std::string> uuids;
  for (const v1::GpuInfo& theirs : server.gpus()) uuids.push_back(theirs.uuid());
  return FindGpu(own[gpu].uuid, uuids).status();
}

Shipment::Shipment(const Job& job, const RemoteOptions& options)
    : job_(job), may_fall_back_(options.fallback) {
  for (int role = 0; role < kRoleCount; ++role) {
    if (pair().operands()[role] != nullptr) routes_[role] = FirstRoute(pair(), role, options);
  }
}

void Shipment::Consult(const v1::GetServerInfoResponse& server) {
  for (int role = 0; role < kRoleCount; ++role) {
    if (routes_[role] != v1::ROUTE_DEVICE_HANDLE) continue;
    const int gpu = pair().operands()[role]->source->memory().gpu;
    const absl::Status shared = CheckServerShares(gpu, server);
    if (!shared.ok()) FallBack(role, RouteOfBytes(pair(), role), shared);
  }
}

Packed Shipment::Pack(const std::string& machine) {
  const size_t hash = std::hash<std::string>()(machine);
  const bool has_moved = std::exchange(machine_, hash).value_or(hash) != hash;
  Packed packed{job_.Header()};
  for (int role = 0; role < kRoleCount; ++role) {
    if (has_moved && IsByReference(routes_[role])) {
      FallBack(role, RouteOfBytes(pair(), role),
               absl::UnavailableError("the pair had to go to a server on another machine"));
    }
    while (IsByReference(routes_[role])) {
      const absl::Status status = PackReference(role, packed);
      if (status.ok()) break;
      FallBack(role, Slower(routes_[role], pair(), role), status);
    }
    if (routes_[role] == v1::ROUTE_INLINE) PackInline(role, packed);
  }
  packed.refusal = refusal_;
  if (pair().mask && pair().expected && packed.header.mask().has_streamed()) {
    PackStreamedMask(packed);
  }
  return packed;
}

void Shipment::PackStreamedMask(Packed& packed) const {
  const Tensor& mask = *pair().mask;
  const Dims& shape = pair().expected->shape;
  absl::StatusOr<std::shared_ptr<const Source>> source = mask.source;
  if (absl::Status fits = CheckMask(mask.type, mask.shape, shape); !fits.ok()) {
    source = std::move(fits);
  } else {
    packed.header.mutable_mask()->set_dtype(v1::DATA_TYPE_BOOL);
    *packed.header.mutable_mask()->mutable_shape() = packed.header.expected().shape();
    source = MakeMaskSource(mask.source, mask.type, mask.shape, shape);
  }
  if (source.ok()) {
    packed.mask = {mask.name, DType::kBool, shape, *std::move(source)};
  } else if (!packed.refusal) {
    packed.refusal =
        PairError(pair().name, kRoleNames[kMask], source.status(), v1::ERROR_REASON_MASK);
  }
}

void Shipment::PackInline(int role, Packed& packed) {
  const Tensor& tensor = *pair().operands()[role];
  const int64_t count = CountOf(tensor.shape);
  const absl::StatusOr<Bytes> bytes =
      count > 0 ? ReadOnHost(*tensor.source, tensor.type, 0, count) : Bytes{};
  if (bytes.ok()) {
    MutableOperand(packed.header, role).set_data(AsText(*bytes, SizeBytes(tensor.type, count)));
  } else {
    refusal_ = PairError(pair().name, kRoleNames[role], bytes.status(), v1::ERROR_REASON_READ);
  }
}

// The header starts with every operand marked as streamed.
absl::Status Shipment::PackReference(int role, Packed& packed) const {
  const Tensor& tensor = *pair().operands()[role];
  const int64_t count = CountOf(tensor.shape);
  v1::Operand& operand = MutableOperand(packed.header, role);
  if (routes_[role] == v1::ROUTE_FILE_RANGE) {
    TENSORCMP_ASSIGN_OR_RETURN(v1::FileRange range, tensor.source->FileRangeFrom(0));
    if (!range.has_size_bytes()) range.set_size_bytes(SizeBytes(tensor.type, count));
    *operand.mutable_file_range() = std::move(range);
    return absl::OkStatus();
  }
  const int gpu = tensor.source->memory().gpu;
  if (routes_[role] == v1::ROUTE_DEVICE_HANDLE) {
    TENSORCMP_RETURN_IF_ERROR(Export(tensor.source->address(), gpu, operand));
    packed.held.push_back(tensor.source);
    return absl::OkStatus();
  }
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> copy, CopyOnGpu(tensor, count));
  TENSORCMP_RETURN_IF_ERROR(Export(copy.get(), gpu, operand));
  packed.held.push_back(copy);
  packed.copied_bytes += SizeBytes(tensor.type, count);
  return absl::OkStatus();
}

void Shipment::FallBack(int role, v1::Route next, const absl::Status& cause) {
  const v1::Route failed =
      std::exchange(routes_[role], may_fall_back_ ? next : v1::ROUTE_UNSPECIFIED);
  const std::string failure = absl::StrCat("no ", RouteName(failed));
  if (may_fall_back_) {
    fallbacks_.push_back(
        absl::StrCat(kRoleNames[role], ": ", failure, ": ", Printable(cause.message())));
  } else if (!refusal_) {
    refusal_ = PairError(pair().name, kRoleNames[role],
                         Within(absl::StrCat(failure, ", and fallback is off"), cause),
                         failed == v1::ROUTE_FILE_RANGE ? v1::ERROR_REASON_FILE_RANGE
                                                        : v1::ERROR_REASON_DEVICE_HANDLE);
  }
}

bool Shipment::Reroute(const v1::Summary& summary) {
  const v1::Error& error = summary.error();
  if (!may_fall_back_ || error.reason() != v1::ERROR_REASON_DEVICE_HANDLE) return false;
  for (int role = 0; role < kRoleCount; ++role) {
    const v1::Route route = routes_[role];
    if (error.field() != kRoleNames[role]) continue;
    if (route != v1::ROUTE_DEVICE_HANDLE && route != v1::ROUTE_DEVICE_COPY) continue;
    const std::string prefix = PairError(AsUtf8(pair().name), error.field(), {}, {}).message();
    FallBack(role, Slower(route, pair(), role),
             absl::UnknownError(absl::StripPrefix(error.message(), prefix)));
    return true;
  }
  return false;
}

void Shipment::Annotate(v1::Summary& summary) const {
  for (int role = 0; role < kRoleCount; ++role) SetRoute(summary, role, routes_[role]);
  summary.mutable_fallbacks()->Assign(fallbacks_.begin(), fallbacks_.end());
}

}  // namespace tensorcmp
