#include "kernels/cuda/context.h"

#include <bit>
#include <map>
#include <mutex>

namespace tensorcmp::cuda {
namespace {

struct Driver {
  decltype(&cuDeviceGet) get_device;
  decltype(&cuDevicePrimaryCtxRetain) retain_context;
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuPointerGetAttribute) get_attribute;
  decltype(&cuMemGetAddressRange) get_range;
};

template <class Function>
absl::Status Find(const char* name, Function& function) {
  constexpr unsigned kVersion = 12000;
  void* found = nullptr;
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaGetDriverEntryPointByVersion(name, &found, kVersion, cudaEnableDefault), name));
  if (found == nullptr) return absl::InternalError(absl::StrCat("the driver has no ", name));
  function = reinterpret_cast<Function>(found);
  return absl::OkStatus();
}

const absl::StatusOr<Driver>& GetDriver() {
  // It is never destroyed, since a static object's destructor may still free GPU memory.
  static const auto* const driver = new auto([]() -> absl::StatusOr<Driver> {
    int count = 0;
    TENSORCMP_RETURN_IF_ERROR(Check(cudaGetDeviceCount(&count), "starting the driver"));
    Driver found{};
    TENSORCMP_RETURN_IF_ERROR(Find("cuDeviceGet", found.get_device));
    TENSORCMP_RETURN_IF_ERROR(Find("cuDevicePrimaryCtxRetain", found.retain_context));
    TENSORCMP_RETURN_IF_ERROR(Find("cuCtxGetCurrent", found.get_context));
    TENSORCMP_RETURN_IF_ERROR(Find("cuCtxSetCurrent", found.set_context));
    TENSORCMP_RETURN_IF_ERROR(Find("cuPointerGetAttribute", found.get_attribute));
    TENSORCMP_RETURN_IF_ERROR(Find("cuMemGetAddressRange", found.get_range));
    return found;
  }());
  return *driver;
}

// The two APIs give their errors the same numbers.
absl::Status CheckDriver(CUresult result, std::string_view action) {
  return Check(static_cast<cudaError_t>(result), action);
}

// Each context is retained until the process ends, as the runtime does with those that it uses.
absl::StatusOr<CUcontext> PrimaryContext(int gpu) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, CUcontext>;
  const std::scoped_lock lock(mutex);
  if (const auto known = contexts.find(gpu); known != contexts.end()) return known->second;
  CUdevice device = 0;
  CUcontext context = nullptr;
  TENSORCMP_RETURN_IF_ERROR(CheckDriver(GetDriver()->get_device(&device, gpu), "finding the GPU"));
  TENSORCMP_RETURN_IF_ERROR(
      CheckDriver(GetDriver()->retain_context(&context, device), "taking a context on the GPU"));
  return contexts[gpu] = context;
}

}  // namespace

ContextScope::ContextScope(int gpu) { status_ = Enter(gpu); }

ContextScope::ContextScope(const void* address) { status_ = Enter(address); }

ContextScope::~ContextScope() {
  if (entered_) GetDriver()->set_context(previous_);
}

absl::Status ContextScope::Enter(int gpu) {
  TENSORCMP_RETURN_IF_ERROR(GetDriver().status());
  TENSORCMP_RETURN_IF_ERROR(
      CheckDriver(GetDriver()->get_context(&previous_), "finding the current context"));
  TENSORCMP_ASSIGN_OR_RETURN(CUcontext primary, PrimaryContext(gpu));
  entered_ = true;
  gpu_ = gpu;
  return CheckDriver(GetDriver()->set_context(primary), "selecting the GPU");
}

absl::Status ContextScope::Enter(const void* address) {
  TENSORCMP_RETURN_IF_ERROR(GetDriver().status());
  const Driver& driver = *GetDriver();
  const auto pointer = reinterpret_cast<CUdeviceptr>(address);
  int gpu = 0;
  const CUresult known = driver.get_attribute(&gpu, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer);
  if (known == CUDA_ERROR_INVALID_VALUE) {
    return Invalid("the address 0x", absl::Hex(pointer), " is not in any CUDA allocation");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckDriver(known, "finding the memory's GPU"));
  TENSORCMP_RETURN_IF_ERROR(Enter(gpu));
  CUcontext primary = nullptr, owner = nullptr;
  driver.get_context(&primary);
  driver.get_attribute(static_cast<void*>(&owner), CU_POINTER_ATTRIBUTE_CONTEXT, pointer);
  is_primary_ = owner == nullptr || owner == primary;
  return is_primary_ ? absl::OkStatus()
                     : CheckDriver(driver.set_context(owner), "selecting the memory's context");
}

absl::StatusOr<AddressRange> AllocationOf(const void* address) {
  CUdeviceptr base = 0;
  size_t size = 0;
  TENSORCMP_RETURN_IF_ERROR(
      CheckDriver(GetDriver()->get_range(&base, &size, reinterpret_cast<CUdeviceptr>(address)),
                  "finding the allocation"));
  const auto* start = std::bit_cast<const std::byte*>(base);
  return AddressRange{start, start + size};
}

bool IsPinned(const std::byte* data, int64_t size_bytes) {
  // The driver's query fails on pageable memory, and compute-sanitizer counts that as an error.
  cudaPointerAttributes attributes{};
  if (!Check(cudaPointerGetAttributes(&attributes, data), "finding the kind of memory").ok() ||
      attributes.type != cudaMemoryTypeHost) {
    return false;
  }
  const auto pointer = reinterpret_cast<CUdeviceptr>(data);
  const auto find = [&](CUpointer_attribute attribute, auto& value) {
    return GetDriver()->get_attribute(&value, attribute, pointer) == CUDA_SUCCESS;
  };
  CUdeviceptr start = 0;
  size_t size = 0;
  return find(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start) &&
         find(CU_POINTER_ATTRIBUTE_RANGE_SIZE, size) && start <= pointer &&
         pointer + size_bytes <= start + size;
}

}  // namespace tensorcmp::cuda
