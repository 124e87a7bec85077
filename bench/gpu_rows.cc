// The CUDA backend against CUB's plain sum and a pinned copy, and against other tunings of itself.
#include <iostream>

#include "bench/plain_sum.h"
#include "bench/rows.h"
#include "kernels/cuda/resources.h"

namespace tensorcmp::bench {
namespace {

using cuda::Check;
using cuda::Tuning;

// Host memory is so much slower that a quarter of the size takes longer still.
constexpr int kLog2Size = 28, kHostLog2Size = 26;
constexpr double kHostTarget = 0.8;

absl::StatusOr<Case> Pinned(const Case& c) {
  cuda::PinnedArray<std::byte> memory;
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(memory, c.workload.size_bytes));
  return c.CopiedTo(HostPreparer(), {memory.release(), cudaFreeHost});
}

absl::StatusOr<Case> Pageable(const Case& c) { return c.CopiedTo(HostPreparer()); }

absl::StatusOr<Contender> CubSum(const Case& c) {
  struct Memory {
    cuda::DeviceArray<std::byte> scratch;
    size_t scratch_bytes = 0;
    cuda::MirroredArray<uint32_t> sum;
  };
  const auto memory = std::make_shared<Memory>();
  const auto launch = [c, memory] {
    return Check(PlainSum(memory->scratch.get(), memory->scratch_bytes,
                          reinterpret_cast<const uint32_t*>(c.workload.block.get()),
                          c.workload.size_bytes / 4, memory->sum.device.get()),
                 "summing");
  };
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(memory->sum, 1));
  TENSORCMP_RETURN_IF_ERROR(launch());
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(memory->scratch, memory->scratch_bytes));
  const auto job = [=]() -> absl::StatusOr<double> {
    memory->sum.host[0] = 0;
    const Stopwatch stopwatch;
    TENSORCMP_RETURN_IF_ERROR(launch());
    TENSORCMP_RETURN_IF_ERROR(memory->sum.Download(1, nullptr));
    TENSORCMP_RETURN_IF_ERROR(Check(cudaStreamSynchronize(nullptr), "summing"));
    const double seconds = stopwatch.seconds();
    TENSORCMP_RETURN_IF_ERROR(c.answer->CheckPlainSum(memory->sum.host[0]));
    return seconds;
  };
  return Contender{"CUB's sum", job, c.bytes()};
}

absl::StatusOr<Contender> PinnedCopy(const Case& c) {
  TENSORCMP_ASSIGN_OR_RETURN(const Case from, Pinned(c));
  TENSORCMP_ASSIGN_OR_RETURN(const Case to, c.CopiedTo(GpuPreparer()));
  TENSORCMP_ASSIGN_OR_RETURN(const Contender sum, CubSum(to));
  const auto job = [=]() -> absl::StatusOr<double> {
    std::byte* device = to.workload.block.get();
    const size_t bytes = to.workload.size_bytes;
    TENSORCMP_RETURN_IF_ERROR(Check(cudaMemset(device, 0, bytes), "clearing"));
    TENSORCMP_RETURN_IF_ERROR(Check(cudaStreamSynchronize(nullptr), "clearing"));
    const Stopwatch stopwatch;
    TENSORCMP_RETURN_IF_ERROR(Check(
        cudaMemcpy(device, from.workload.block.get(), bytes, cudaMemcpyHostToDevice), "copying"));
    const double seconds = stopwatch.seconds();
    TENSORCMP_RETURN_IF_ERROR(sum.job().status());
    return seconds;
  };
  return Contender{"a pinned copy", job, c.bytes()};
}

// bench/options.py has the CPU's rows for these.
void AddOptionRows(const Path& path, const Pairing& pairing, const Settings& settings) {
  const auto add = [&](const std::string& name, int log2_size, double target,
                       const std::function<absl::StatusOr<Workload>(const Workload&)>& change) {
    const int64_t size = settings.Size(int64_t{1} << log2_size);
    AddRace(absl::StrCat(path.name, "/", pairing.name, "/", name),
            [=, &pairing]() -> absl::StatusOr<Contenders> {
              TENSORCMP_ASSIGN_OR_RETURN(const Case plain,
                                         path.Make(pairing, Errors::kNoise, size));
              TENSORCMP_ASSIGN_OR_RETURN(const Case own, Case::Of(change(plain.workload)));
              return Contenders{own.ComparedBy(path.client),
                                plain.ComparedBy(path.client, "the default path", target)};
            });
  };
  add("causal-mask", kLog2Size, 1 / 1.5, WithCausalMask);
  // The CPU backend works out these rows' answers, so they have the host's size.
  for (const int64_t length : {8, 1024, 1 << 19}) {
    add(absl::StrCat("logits/", length), kHostLog2Size, 0,
        [=](const Workload& w) { return AsLogits(w, length); });
  }
}

// A tensor that cannot go by handle fails its row, and does not take a slower route unseen.
void AddServerRows(const Path& resident, const Path& pageable, const Settings& settings) {
  const auto through_server = [&](Path path, const char* name) {
    path.name = name;
    path.client = MakeRemoteClient(settings.server, {.fallback = false});
    path.targets = [](const Pairing&) { return Targets{}; };
    return path;
  };
  const Path by_handle = through_server(resident, "server/handle");
  for (const Pairing& pairing : std::span(kPairings).first<2>()) {
    AddNoise(by_handle, pairing, settings.Size(int64_t{1} << kLog2Size));
  }
  AddSmallTensors(by_handle, settings);
  AddRace("server/kept-handle/f32/noise", [=]() -> absl::StatusOr<Contenders> {
    TENSORCMP_ASSIGN_OR_RETURN(
        const Case c,
        by_handle.Make(kPairings[0], Errors::kNoise, settings.Size(int64_t{1} << kLog2Size)));
    TENSORCMP_ASSIGN_OR_RETURN(const Contender sum, CubSum(c));
    Contender ours = c.ComparedBy(by_handle.client);
    // The members go in reverse, so the handles close before the case's memory is freed.
    const auto kept =
        std::make_shared<std::pair<Job, Lease>>(ours.job, by_handle.client->KeepHandlesOpen());
    ours.job = [kept] { return kept->first(); };
    return Contenders{ours, sum};
  });
  Path by_stream = through_server(pageable, "server/stream");
  by_stream.limit = [local = pageable.client](const Case& c) {
    return c.ComparedBy(local, "the call in process");
  };
  AddNoise(by_stream, kPairings[0], settings.Size(int64_t{1} << kHostLog2Size));
}

struct Knob {
  const char* name;
  int Tuning::* field;
  std::vector<int> values;
  bool is_for_host_memory;
};

// Races the default against each other value. A ratio under 1 means that the other is faster.
void AddSweep(const Knob& knob, const Path& path, const Pairing& pairing, int64_t size) {
  const auto prepare = [=, &pairing]() -> absl::StatusOr<Contenders> {
    TENSORCMP_ASSIGN_OR_RETURN(const Case c, path.Make(pairing, Errors::kNoise, size));
    Contenders contenders = {c.ComparedBy(path.client)};
    for (const int value : knob.values) {
      Tuning tuning;
      if (std::exchange(tuning.*knob.field, value) == value) continue;
      TENSORCMP_ASSIGN_OR_RETURN(auto other, MakeCudaBackend(0, Claim::kOnFirstUse, tuning));
      contenders.push_back(c.ComparedBy(MakeLocalClient(std::move(other)), absl::StrCat(value)));
    }
    return contenders;
  };
  AddRace(absl::StrCat("tuning/", path.name, "/", pairing.name, "/", knob.name, "=",
                       Tuning{}.*knob.field),
          prepare);
}

}  // namespace

absl::Status AddGpuRows(const Settings& settings) {
  TENSORCMP_ASSIGN_OR_RETURN(auto backend, MakeCudaBackend());
  const std::shared_ptr<Client> client = MakeLocalClient(std::move(backend));
  std::cout << "GPU: " << VisibleGpus()->front().name << '\n';
  const auto host_target = [](const Pairing&) { return Targets{kHostTarget}; };
  const Preparer* gpu = &GpuPreparer();
  const Path resident{"gpu", kLog2Size, client, gpu, CubSum, &Pairing::gpu};
  const Path pageable{"pageable", kHostLog2Size, client, gpu, PinnedCopy, host_target, Pageable};
  const Path pinned{"pinned", kHostLog2Size, client, gpu, PinnedCopy, host_target, Pinned};
  const int64_t size = settings.Size(int64_t{1} << kLog2Size);
  const int64_t host_size = settings.Size(int64_t{1} << kHostLog2Size);
  AddNoise(pageable, kPairings[0], host_size);
  AddNoise(pinned, kPairings[0], host_size);
  AddRows(resident, settings);
  AddOptionRows(resident, kPairings[1], settings);
  if (!settings.server.empty()) AddServerRows(resident, pageable, settings);

  const std::vector<Knob> knobs = {
      {"sampled_runs", &Tuning::sampled_runs, {64, 128, 256, 512, 1024, 2048}, false},
      {"small_tiles", &Tuning::small_tiles, {0, 256, 1024}, true},
      {"slot_tiles", &Tuning::slot_tiles, {8192, 16384, 32768}, false},
      {"slot_count", &Tuning::slot_count, {3, 4, 6}, true},
      {"slot_bytes", &Tuning::slot_bytes, {2 << 20, 4 << 20, 8 << 20, 12 << 20}, true},
      {"copy_bytes", &Tuning::copy_bytes, {64 << 10, 256 << 10, 1 << 20}, true}};
  for (const Pairing& pairing : kPairings) {
    for (const Knob& knob : knobs) {
      if (!knob.is_for_host_memory) {
        AddSweep(knob, resident, pairing, size);
      } else if (&pairing == &kPairings[0]) {
        AddSweep(knob, pageable, pairing, host_size);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp::bench
