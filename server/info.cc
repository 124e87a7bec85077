#include "base/text.h"
#include "core/limits.h"
#include "net/placement.h"
#include "server/service.h"

namespace tensorcmp {
namespace {

void AddRoutes(const Access& access, const Store* store, v1::GetServerInfoResponse& info) {
  const auto add = [&](v1::Route route, const absl::Status& status) {
    v1::RouteInfo& entry = *info.add_routes();
    entry.set_route(route);
    entry.set_available(status.ok());
    entry.set_reason(status.message());
  };
  add(v1::ROUTE_INLINE, absl::OkStatus());
  add(v1::ROUTE_STREAM, absl::OkStatus());
  add(v1::ROUTE_FILE_RANGE, access.folders.CheckNotEmpty());
  add(v1::ROUTE_DEVICE_HANDLE, access.handles);
  add(v1::ROUTE_STORE, store != nullptr ? absl::OkStatus() : NoStoreError());
  if (store != nullptr) *info.mutable_store() = store->Describe();
  for (const auto& folder : access.folders.paths())
    info.add_allowed_dirs(Printable(folder.native()));
}

}  // namespace

v1::GetServerInfoResponse DescribeServer(const Backend& backend, const Access& access,
                                         const Slots& slots, const Settings& settings) {
  static const v1::Placement placement = CurrentPlacement();
  v1::GetServerInfoResponse info;
  info.set_version(TENSORCMP_VERSION);
  info.set_backend(backend.name());
  info.set_hardware(backend.description());
  if (backend.name() == "cuda") {
    const std::span<const Gpu> gpus = VisibleGpus().value_or(std::span<const Gpu>());
    for (const Gpu& gpu : gpus) {
      v1::GpuInfo& entry = *info.add_gpus();
      entry.set_uuid(gpu.uuid);
      entry.set_name(gpu.name);
      entry.set_memory_bytes(gpu.memory_bytes);
    }
  }
  AddRoutes(access, settings.store.get(), info);
  v1::Limits& limits = *info.mutable_limits();
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_max_rank(kMaxRank);
  limits.set_max_element_count(kMaxElements);
  limits.set_max_listed_mismatches(kMismatchesPerMessage);
  limits.set_slot_count(slots.count());
  limits.set_max_message_entries(kMaxMessageEntries);
  limits.set_max_pairs_per_call(kMaxPairsPerCall);
  limits.set_max_name_bytes(kMaxNameBytes);
  limits.set_max_options_bytes(kMaxOptionsBytes);
  limits.set_max_listed_per_pair(kMaxListedPerPair);
  limits.set_idle_timeout_millis(settings.idle_timeout.count());
  info.set_free_slot_count(slots.free());
  info.set_open_handle_count(OpenHandleCount());
  *info.mutable_placement() = placement;
  return info;
}

}  // namespace tensorcmp
