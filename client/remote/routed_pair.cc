#include "client/remote/routed_pair.h"

#include "absl/strings/strip.h"
#include "base/text.h"
#include "core/pass/open_pair.h"
#include "core/sources/factories.h"

namespace tensorcmp {

absl::Status CheckServerOffers(v1::Route route, const v1::GetServerInfoResponse& server) {
  const auto found = std::ranges::find(server.routes(), route, &v1::RouteInfo::route);
  if (found == server.routes().end()) return absl::UnimplementedError("the server lacks the route");
  return found->available() ? absl::OkStatus() : absl::FailedPreconditionError(found->reason());
}

absl::Status CheckServerSharesGpu(int gpu, const v1::GetServerInfoResponse& server) {
  TENSORCMP_RETURN_IF_ERROR(CheckServerOffers(v1::ROUTE_DEVICE_HANDLE, server));
  TENSORCMP_ASSIGN_OR_RETURN(const std::span<const Gpu> own, VisibleGpus());
  std::vector<std::string> uuids;
  for (const v1::GpuInfo& theirs : server.gpus()) uuids.push_back(theirs.uuid());
  return FindGpu(own[gpu].uuid, uuids).status();
}

RoutedPair::RoutedPair(const Job& job, const RemoteOptions& options)
    : job_(job),
      may_fall_back_(options.fallback),
      wants_file_ranges_(options.file_ranges),
      wants_expected_ranges_(options.expected_file_ranges) {
  for (int role = 0; role < kRoleCount; ++role) {
    if (pair().operands()[role] != nullptr) routes_[role] = NextRoute(Query(role));
  }
}

RouteQuery RoutedPair::Query(int role) const {
  const bool is_reference =
      role < kTensorRoles ? role != kActual && role != kMask : SideOf(role) == kExpected;
  return {pair(), role, wants_file_ranges_ || (wants_expected_ranges_ && is_reference)};
}

bool RoutedPair::SharesGpusWith(const v1::GetServerInfoResponse& server) const {
  return std::ranges::all_of(pair().operands(), [&](const Tensor* tensor) {
    const Memory memory = tensor != nullptr ? tensor->source->memory() : Memory{};
    return memory.is_host() || CheckServerSharesGpu(memory.gpu, server).ok();
  });
}

void RoutedPair::AdaptTo(const v1::GetServerInfoResponse& server) {
  for (int role = 0; role < kRoleCount; ++role) {
    if (routes_[role] != v1::ROUTE_DEVICE_HANDLE) continue;
    const int gpu = pair().operands()[role]->source->memory().gpu;
    const absl::Status shared = CheckServerSharesGpu(gpu, server);
    if (!shared.ok()) FallBack(role, FirstByValueRoute(Query(role)), shared);
  }
}

PreparedPair RoutedPair::Prepare(const Admission& server) {
  const size_t hash = std::hash<std::string>()(server.machine);
  const bool has_moved = std::exchange(machine_, hash).value_or(hash) != hash;
  PreparedPair prepared{job_.Header()};
  for (int role = 0; role < kRoleCount; ++role) {
    if (has_moved && routes_[role] != v1::ROUTE_UNSPECIFIED && RowOf(routes_[role]).is_reference) {
      FallBack(role, FirstByValueRoute(Query(role)),
               absl::UnavailableError("the pair had to go to a server on another machine"));
    }
    if (routes_[role] == v1::ROUTE_STORE &&
        Query(role).tensor().size_bytes() > server.store_bytes) {
      if (server.store_bytes == 0) {
        routes_[role] = NextRoute(Query(role), v1::ROUTE_STORE);
      } else {
        FallBack(role, NextRoute(Query(role), v1::ROUTE_STORE),
                 absl::ResourceExhaustedError("it is larger than the server's --store-size"));
      }
    }
    while (routes_[role] != v1::ROUTE_UNSPECIFIED) {
      const RouteRow& row = RowOf(routes_[role]);
      const absl::Status status = row.prepare(
          Query(role).tensor(),
          {MutableOperand(prepared.header, role), prepared.held, prepared.copied_bytes});
      if (status.ok()) break;
      if (!row.is_reference) {
        refusal_ = PairError(pair().name, kRoleNames[role], status, row.failure);
        break;
      }
      FallBack(role, NextRoute(Query(role), row.route), status);
    }
  }
  prepared.refusal = refusal_;
  if (pair().mask && pair().expected && prepared.header.mask().has_streamed()) {
    PrepareStreamedMask(prepared);
  }
  return prepared;
}

void RoutedPair::PrepareStreamedMask(PreparedPair& prepared) const {
  const Tensor& mask = *pair().mask;
  const Dims& shape = pair().expected->shape;
  const absl::Status fits = CheckMask(mask.type, mask.shape, shape);
  if (fits.ok()) {
    prepared.header.mutable_mask()->set_dtype(v1::DATA_TYPE_BOOL);
    *prepared.header.mutable_mask()->mutable_shape() = prepared.header.expected().shape();
  }
  absl::StatusOr<std::shared_ptr<const Source>> source =
      fits.ok() ? MakeMaskSource(mask.source, mask.type, mask.shape, shape) : fits;
  if (source.ok()) {
    prepared.mask = {mask.name, DType::kBool, shape, *std::move(source)};
  } else if (!prepared.refusal) {
    prepared.refusal =
        PairError(pair().name, kRoleNames[kMask], source.status(), v1::ERROR_REASON_MASK);
  }
}

void RoutedPair::FallBack(int role, v1::Route next, const absl::Status& cause) {
  const v1::Route failed =
      std::exchange(routes_[role], may_fall_back_ ? next : v1::ROUTE_UNSPECIFIED);
  const std::string failure = absl::StrCat("no ", RouteName(failed));
  if (may_fall_back_) {
    fallbacks_.push_back(
        absl::StrCat(kRoleNames[role], ": ", failure, ": ", Printable(cause.message())));
  } else if (!refusal_) {
    refusal_ = PairError(pair().name, kRoleNames[role],
                         Within(absl::StrCat(failure, ", and fallback is off"), cause),
                         RowOf(failed).failure);
  }
}

bool RoutedPair::Reroute(const v1::Summary& summary) {
  const v1::Error& error = summary.error();
  for (int role = 0; role < kRoleCount && summary.has_error(); ++role) {
    const v1::Route route = routes_[role];
    if (route == v1::ROUTE_UNSPECIFIED || error.field() != kRoleNames[role]) continue;
    if (error.reason() != RowOf(route).failure) continue;
    // The next call looks the reference up again, and uploads it.
    if (route == v1::ROUTE_STORE && ++store_tries_[role] < kStoreTries) return true;
    const bool has_next =
        route == v1::ROUTE_STORE || error.reason() == v1::ERROR_REASON_DEVICE_HANDLE;
    if (!may_fall_back_ || !has_next) continue;
    const std::string prefix = PairError(AsUtf8(pair().name), error.field(), {}, {}).message();
    FallBack(role, NextRoute(Query(role), route),
             absl::UnknownError(absl::StripPrefix(error.message(), prefix)));
    return true;
  }
  return false;
}

void RoutedPair::Annotate(v1::Summary& summary) const {
  for (int role = 0; role < kRoleCount; ++role) SetRoute(summary, role, routes_[role]);
  summary.mutable_fallbacks()->Assign(fallbacks_.begin(), fallbacks_.end());
}

}  // namespace tensorcmp
