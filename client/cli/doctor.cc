#include <iostream>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/remote/probe.h"
#include "client/remote/routed_pair.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

void PrintLine(std::string_view label, std::string_view text) {
  std::cout << absl::StrFormat("%-6s  %s\n", label, Printable(text)) << std::flush;
}

struct Checklist {
  void Add(std::string_view what, const absl::Status& status) {
    PrintLine(status.ok() ? "ok" : "FAIL", what);
    if (!status.ok()) PrintLine("", status.message());
    all_passed &= status.ok();
  }

  bool all_passed = true;
};

std::string GpuText(const std::string& uuid, const std::string& name) {
  return StrCat(uuid, " (", name, ")");
}

void DescribeServer(const std::string& address, const v1::GetServerInfoResponse& server) {
  PrintLine("server",
            StrCat(address, ": version ", server.version(), ", backend ", server.backend(), " (",
                   server.hardware(), "), ", server.free_slot_count(), " of ",
                   server.limits().slot_count(), " slots free"));
  if (const v1::StoreInfo& store = server.store(); server.has_store()) {
    PrintLine("", StrCat("its store has ", CountText(store.reference_count()), " references, in ",
                         CountText(store.used_bytes()), " of ", CountText(store.capacity_bytes()),
                         " bytes"));
  }
  for (const v1::GpuInfo& gpu : server.gpus()) PrintLine("", GpuText(gpu.uuid(), gpu.name()));
}

void TryHandles(const Probe& probe, const v1::GetServerInfoResponse& server, Checklist& checklist) {
  const absl::StatusOr<std::span<const Gpu>> gpus = VisibleGpus();
  if (!gpus.ok()) {
    checklist.Add("device handle",
                  absl::FailedPreconditionError(
                      StrCat("this side has ", gpus.status().message(),
                             "; install a newer driver, give this container the GPU (--gpus), "
                             "and check CUDA_VISIBLE_DEVICES")));
    const absl::Status offered = CheckServerOffers(v1::ROUTE_DEVICE_HANDLE, server);
    if (!offered.ok()) PrintLine("", offered.message());
    return;
  }
  for (int gpu = 0; gpu < std::ssize(*gpus); ++gpu) {
    checklist.Add("device handle on " + GpuText((*gpus)[gpu].uuid, (*gpus)[gpu].name),
                  probe.TryHandle(gpu));
  }
}

}  // namespace

absl::StatusOr<ExitStatus> RunDoctor(const std::string& address, const RemoteOptions& options,
                                     std::vector<std::string> folders) {
  Checklist checklist;
  checklist.Add("in process, host memory", TryInProcess({}));
  const std::span<const Gpu> gpus = VisibleGpus().value_or(std::span<const Gpu>());
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    checklist.Add("in process, on " + GpuText(gpus[gpu].uuid, gpus[gpu].name), TryInProcess({gpu}));
  }

  const absl::StatusOr<v1::GetServerInfoResponse> server = GetServerInfo(address, options);
  if (!server.ok()) {
    if (!absl::IsUnavailable(server.status())) return server.status();
    return absl::UnavailableError(
        StrCat(server.status().message(), "; start tensorcmp-server, or name one with --server"));
  }
  DescribeServer(address, *server);
  const Probe probe(address, options, *server);
  checklist.Add("stream", probe.TryStream());
  if (folders.empty()) folders.assign(server->allowed_dirs().begin(), server->allowed_dirs().end());
  if (folders.empty())
    checklist.Add("file range", CheckServerOffers(v1::ROUTE_FILE_RANGE, *server));
  for (const std::string& folder : folders) {
    checklist.Add("file range in " + folder, probe.TryFileRange(folder));
  }
  TryHandles(probe, *server, checklist);
  return checklist.all_passed ? kPassed : kFailed;
}

}  // namespace tensorcmp
