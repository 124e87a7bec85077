#include "client/remote/probe.h"

#include <sys/stat.h>
#include <unistd.h>

#include <numeric>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "client/remote/routed_pair.h"
#include "core/sources/factories.h"
#include "net/placement.h"

namespace tensorcmp {
namespace {

constexpr int64_t kCount = 1 << 14;
constexpr int64_t kHalfBytes = kCount * sizeof(float);

// Holds actual and then expected, which differ in one element. It is random, so stale bytes show.
struct ProbeData {
  ProbeData() : values(2 * kCount), wrong(std::random_device()() % kCount) {
    std::iota(values.begin(), values.begin() + kCount, 0.0F);
    std::iota(values.begin() + kCount, values.end(), 0.0F);
    values[wrong] += 1;
  }

  const std::byte* bytes() const { return reinterpret_cast<const std::byte*>(values.data()); }

  // `source_at` gives the source for an offset into a copy of `values`.
  template <class SourceAt>
  absl::Status Check(Client& client, v1::Route route, const SourceAt& source_at) const {
    const TensorPair pair{"probe", Tensor{"", DType::kF32, {kCount}, source_at(0)},
                          Tensor{"", DType::kF32, {kCount}, source_at(kHalfBytes)}};
    TENSORCMP_ASSIGN_OR_RETURN(const Report report, client.Compare({&pair, 1}));
    const v1::Summary& summary = report.summaries(0);
    if (summary.has_error()) {
      return absl::UnknownError(
          absl::StripPrefix(summary.error().message(), "tensor 'probe': actual: "));
    }
    if (summary.actual_route() == route && summary.mismatch_count() == 1 &&
        summary.max_abs().flat_index() == wrong) {
      return absl::OkStatus();
    }
    return absl::DataLossError("the answer is wrong, so other bytes were compared; do not use it");
  }

  absl::Status CheckIn(Memory memory, Client& client, v1::Route route) const {
    std::shared_ptr<std::byte> copy;
    if (!memory.is_host()) {
      TENSORCMP_ASSIGN_OR_RETURN(copy, AllocateOnGpu(memory.gpu, 2 * kHalfBytes));
      TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(memory.gpu, copy.get(), bytes(), 2 * kHalfBytes));
    }
    return Check(client, route, [&](int64_t offset) {
      const std::byte* start = copy != nullptr ? copy.get() : bytes();
      return std::make_shared<MemorySource>(DType::kF32, Bytes{start + offset, copy}, memory);
    });
  }

  std::vector<float> values;
  int64_t wrong;
};

bool AreKnownToDiffer(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

}  // namespace

absl::Status TryInProcess(Memory memory) {
  return ProbeData().CheckIn(memory, *MakeLocalClient(), v1::ROUTE_IN_PROCESS);
}

Probe::Probe(std::string address, RemoteOptions options, v1::GetServerInfoResponse server)
    : address_(std::move(address)), options_(std::move(options)), server_(std::move(server)) {
  options_.fallback = false;
  options_.patience = options_.patience.value_or(std::chrono::seconds(3));
}

absl::Status Probe::TryStream() const {
  return ProbeData().CheckIn({}, *MakeRemoteClient(address_, options_), v1::ROUTE_STREAM);
}

absl::Status Probe::TryFileRange(const std::string& folder) const {
  TENSORCMP_RETURN_IF_ERROR(CheckServerOffers(v1::ROUTE_FILE_RANGE, server_));
  std::string path = folder + "/.tensorcmp-doctor-XXXXXX";
  FileDescriptor descriptor(mkstemp(path.data()));
  if (descriptor.get() < 0) {
    const absl::Status cause = LastError();
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot write a file there from this side: ", cause.message(),
        "; mount the volume at the same path on both sides, or name a writable folder with --dir"));
  }
  const absl::Cleanup remove = [&path] { unlink(path.c_str()); };
  const ProbeData sample;
  // The server may be another user, so the file gets the mode that most programs' files have.
  if (fchmod(descriptor.get(), 0644) != 0 ||
      write(descriptor.get(), sample.bytes(), 2 * kHalfBytes) != 2 * kHalfBytes) {
    return absl::FailedPreconditionError("cannot write a file there; the disk may be full");
  }
  descriptor = FileDescriptor(-1);  // A network file system may set the time only now.
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  RemoteOptions options = options_;
  options.file_ranges = true;
  return sample.Check(*MakeRemoteClient(address_, options), v1::ROUTE_FILE_RANGE,
                      [&](int64_t offset) { return MakeFileSource(file, offset, DType::kF32); });
}

absl::Status Probe::TryHandle(int gpu) const {
  const v1::Placement own = CurrentPlacement();
  absl::Status shared = CheckServerSharesGpu(gpu, server_);
  if (!shared.ok() && !AreKnownToDiffer(own.boot_id(), server_.placement().boot_id()))
    return shared;
  absl::Status status =
      ProbeData().CheckIn({gpu}, *MakeRemoteClient(address_, options_), v1::ROUTE_DEVICE_HANDLE);
  const std::string advice = PlacementAdvice(own, server_.placement());
  if (advice.empty() || absl::IsUnavailable(status)) return status;
  return Within(advice + ". The try ended with", status);
}

std::string PlacementAdvice(const v1::Placement& client, const v1::Placement& server) {
  if (AreKnownToDiffer(client.boot_id(), server.boot_id())) {
    return "the server is on another machine; run it beside the test, or stream";
  }
  if (AreKnownToDiffer(client.pid_namespace(), server.pid_namespace())) {
    return "the two are in separate PID namespaces; share one, with docker run --pid "
           "container:NAME or a pod's shareProcessNamespace";
  }
  if (AreKnownToDiffer(client.ipc_namespace(), server.ipc_namespace())) {
    return "the two are in separate IPC namespaces; share one, with docker run --ipc "
           "container:NAME or by using one pod";
  }
  return "";
}

}  // namespace tensorcmp
