// Opens an operand's source, as its message names it.
#pragma once

#include "core/sources/allowed_folders.h"
#include "core/sources/device_handles.h"
#include "core/tensor/types.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

struct StoredElements {
  std::shared_ptr<const Source> source;
  int64_t size_bytes = 0;
};

// Limits what a caller may name outside its request. Reports quote values, so naming is reading.
struct Access {
  AllowedFolders folders;
  // Device handles are refused with this status, unless it is OK.
  absl::Status handles = absl::PermissionDeniedError("device handles are not taken here");
  // Opens a reference by its hash. It is empty if there is no store.
  std::function<absl::StatusOr<StoredElements>(const std::string& sha256, DType type)> open_stored;
};

struct OpenedOperand {
  DType type = DType::kF64;
  Dims shape;
  int64_t count = 0;
  v1::Route route = v1::ROUTE_UNSPECIFIED;
  std::shared_ptr<const Source> source;  // It is null if the bytes come in chunks.
};

absl::Status NoStoreError();

// Opens the operands of one call.
class OperandOpener {
 public:
  explicit OperandOpener(Access access) : access_(std::move(access)) {}

  // `operand` has a source other than `missing`, and `owner` keeps it alive. Literal values
  // without a type get `usual`.
  absl::StatusOr<OpenedOperand> Open(const v1::Operand& operand, const Lease& owner,
                                     DType usual = DType::kF64);
  // Returns the reason to report when Open fails.
  static v1::ErrorReason FaultOf(const v1::Operand& operand);

 private:
  Access access_;
  DeviceHandles handles_;
};

}  // namespace tensorcmp
