#include "core/sources/operand.h"

#include "base/sha256.h"
#include "base/text.h"
#include "core/sources/factories.h"
#include "core/sources/literal.h"
#include "core/sources/range.h"

namespace tensorcmp {
namespace {

// Takes the shape from the message, or else makes it a vector of the elements given.
absl::Status SetShape(const v1::Operand& operand, int64_t given, OpenedOperand& open) {
  const auto& dims = operand.shape().dims();
  open.shape = operand.has_shape() ? Dims(dims.begin(), dims.end()) : Dims{given};
  TENSORCMP_ASSIGN_OR_RETURN(open.count, ElementCount(open.shape));
  return absl::OkStatus();
}

absl::Status OpenValues(const v1::Operand& operand, OpenedOperand& open) {
  TENSORCMP_ASSIGN_OR_RETURN(auto encoded, EncodeLiterals(open.type, operand.values()));
  const int given = operand.values().values_size();
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, given, open));
  if (given != open.count) {
    return Invalid("there are ", given, " values, but the shape ", DimsText(open.shape), " needs ",
                   open.count);
  }
  const auto bytes = std::make_shared<std::vector<std::byte>>(std::move(encoded));
  open.source = std::make_shared<MemorySource>(open.type, Bytes{bytes->data(), bytes});
  return absl::OkStatus();
}

absl::Status OpenData(const v1::Operand& operand, const Lease& owner, OpenedOperand& open) {
  const int64_t given = std::ssize(operand.data());
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, CountIn(open.type, given), open));
  TENSORCMP_RETURN_IF_ERROR(CheckSize(open.type, open.shape, given));
  const auto* data = reinterpret_cast<const std::byte*>(operand.data().data());
  open.source = std::make_shared<MemorySource>(open.type, Bytes{data, owner});
  return absl::OkStatus();
}

absl::Status OpenHandle(const v1::Operand& operand, DeviceHandles& handles, OpenedOperand& open) {
  if (!operand.has_shape()) return Invalid("shape is not set; a device handle needs one");
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, 0, open));
  TENSORCMP_ASSIGN_OR_RETURN(open.source,
                             handles.Open(operand.device_handle(), open.type, open.count));
  return absl::OkStatus();
}

absl::Status OpenFile(const v1::Operand& operand, const AllowedFolders& folders,
                      OpenedOperand& open) {
  const v1::FileRange& range = operand.file_range();
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, folders.Open(range.path()));
  if (range.has_modified_nanos() && range.modified_nanos() != file->modified_nanos()) {
    return absl::FailedPreconditionError(
        "the server finds another modification time, so the file has changed or is not the one "
        "that the client sees; mount the same volume at the same path on both sides");
  }
  const int64_t offset = range.offset_bytes();
  TENSORCMP_RETURN_IF_ERROR(CheckRange(offset, range.size_bytes(), file->size(), "the file"));
  const int64_t size = range.has_size_bytes() ? range.size_bytes() : file->size() - offset;
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, CountIn(open.type, size), open));
  TENSORCMP_RETURN_IF_ERROR(Within(
      range.has_size_bytes() ? "size_bytes" : "without size_bytes, the range runs to its end",
      CheckSize(open.type, open.shape, size)));
  open.source = MakeFileSource(file, offset, open.type, Reading::kCopied);
  if (range.has_crc32()) {
    open.source = MakeCheckedSource(open.source, open.type, size, range.crc32(), range.path());
  }
  return absl::OkStatus();
}

absl::Status OpenStored(const v1::Operand& operand, const Access& access, OpenedOperand& open) {
  TENSORCMP_RETURN_IF_ERROR(CheckSha256(operand.stored().sha256()));
  if (!access.open_stored) return NoStoreError();
  TENSORCMP_ASSIGN_OR_RETURN(StoredElements stored,
                             access.open_stored(operand.stored().sha256(), open.type));
  TENSORCMP_RETURN_IF_ERROR(SetShape(operand, CountIn(open.type, stored.size_bytes), open));
  open.source = std::move(stored.source);
  return CheckSize(open.type, open.shape, stored.size_bytes);
}

}  // namespace

absl::Status NoStoreError() {
  return absl::FailedPreconditionError(
      "the server keeps no references; start it with --store and --store-size");
}

absl::StatusOr<OpenedOperand> OperandOpener::Open(const v1::Operand& operand, const Lease& owner,
                                                  DType usual) {
  OpenedOperand open{usual};
  if (operand.dtype() != v1::DATA_TYPE_UNSPECIFIED) {
    open.type = FromWire(operand.dtype());
  } else if (!operand.has_values()) {
    return Invalid("dtype is not set; only literal values have a default type");
  }
  const auto finish = [&](v1::Route route, const absl::Status& status) {
    open.route = route;
    return status.ok() ? absl::StatusOr<OpenedOperand>(std::move(open)) : status;
  };
  switch (operand.source_case()) {
    case v1::Operand::kValues:
      return finish(v1::ROUTE_INLINE, OpenValues(operand, open));
    case v1::Operand::kData:
      return finish(v1::ROUTE_INLINE, OpenData(operand, owner, open));
    case v1::Operand::kStreamed:
      if (!operand.has_shape()) return Invalid("shape is not set; a streamed operand needs one");
      return finish(v1::ROUTE_STREAM, SetShape(operand, 0, open));
    case v1::Operand::kDeviceHandle:
      TENSORCMP_RETURN_IF_ERROR(access_.handles);
      return finish(v1::ROUTE_DEVICE_HANDLE, OpenHandle(operand, handles_, open));
    case v1::Operand::kFileRange:
      return finish(v1::ROUTE_FILE_RANGE, Within(Quoted(operand.file_range().path()),
                                                 OpenFile(operand, access_.folders, open)));
    case v1::Operand::kStored:
      return finish(v1::ROUTE_STORE, OpenStored(operand, access_, open));
    case v1::Operand::kMissing:
    case v1::Operand::SOURCE_NOT_SET:
      break;
  }
  return Invalid("there is nothing to open");
}

v1::ErrorReason OperandOpener::FaultOf(const v1::Operand& operand) {
  if (operand.has_device_handle()) return v1::ERROR_REASON_DEVICE_HANDLE;
  if (operand.has_stored()) return v1::ERROR_REASON_STORE;
  return operand.has_file_range() ? v1::ERROR_REASON_FILE_RANGE : v1::ERROR_REASON_OPERAND;
}

}  // namespace tensorcmp
