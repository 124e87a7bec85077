#include "core/sources/device_handles.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "core/sources/range.h"

namespace tensorcmp {
namespace {

// Failures are cached too, but only up to this size, so that bad handles cannot fill the memory.
constexpr size_t kMaxCachedImports = 1024;

// Tools print UUIDs in either case, and with or without the prefix and the dashes.
std::string UuidDigits(std::string_view uuid) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(uuid), {{"gpu-", ""}, {"mig-", ""}, {"-", ""}});
}

}  // namespace

absl::StatusOr<int> FindGpu(std::string_view uuid, std::span<const std::string> server_uuids) {
  const std::string digits = UuidDigits(uuid);
  for (int gpu = 0; gpu < std::ssize(server_uuids); ++gpu) {
    if (UuidDigits(server_uuids[gpu]) == digits) return gpu;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the memory is on the GPU ", Quoted(uuid), ", but the server sees only ",
                   Printable(absl::StrJoin(server_uuids, " and ")),
                   "; give both the same GPU (CUDA_VISIBLE_DEVICES, --gpus or one DRA claim)"));
}

absl::StatusOr<std::shared_ptr<const Source>> DeviceHandles::Open(const v1::DeviceHandle& handle,
                                                                  DType type, int64_t count) {
  if (handle.handle().size() != kHandleBytes) {
    return Invalid("the handle has ", handle.handle().size(), " bytes; cudaIpcGetMemHandle gives ",
                   kHandleBytes);
  }
  TENSORCMP_ASSIGN_OR_RETURN(const std::span<const Gpu> gpus, VisibleGpus());
  std::vector<std::string> uuids;
  for (const Gpu& gpu : gpus) uuids.push_back(gpu.uuid);
  TENSORCMP_ASSIGN_OR_RETURN(const int gpu, FindGpu(handle.gpu_uuid(), uuids));
  TENSORCMP_ASSIGN_OR_RETURN(const ImportedMemory memory, Import(gpu, handle.handle()));
  TENSORCMP_RETURN_IF_ERROR(CheckRange(handle.offset_bytes(), SizeBytes(type, count),
                                       memory.size_bytes, "the allocation"));
  return std::make_shared<MemorySource>(
      type, Bytes{memory.data.get() + handle.offset_bytes(), memory.data}, Memory{gpu});
}

absl::StatusOr<ImportedMemory> DeviceHandles::Import(int gpu, const std::string& handle) {
  if (const auto it = imports_.find({gpu, handle}); it != imports_.end()) return it->second;
  absl::StatusOr<ImportedMemory> memory = ImportMemory(gpu, handle);
  if (absl::IsInternal(memory.status())) {
    memory = absl::FailedPreconditionError(
        absl::StrCat(memory.status().message(),
                     "; it must come from another process that still holds the memory and shares "
                     "the server's PID namespace, which tensorcmp doctor checks"));
  }
  if (memory.ok() || imports_.size() < kMaxCachedImports) imports_[{gpu, handle}] = memory;
  return memory;
}

}  // namespace tensorcmp
