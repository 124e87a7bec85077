// The CUDA backend against CUB's plain sum and a pinned copy, and against other tunings of itself.
#include <iostream>

#include "bench/plain_sum.h"
#include "bench/rows.h"
#include "kernels/cuda/resources.h"

namespace tensorcmp::bench {
namespace {

using cuda::Check;
using cuda::Tuning;

constexpr int kLog2Size = 28;
constexpr double kHostTarget = 0.8;

absl::StatusOr<Case> OnGpu(const Case& c) {
  TENSORCMP_ASSIGN_OR_RETURN(auto memory, AllocateOnGpu(0, c.workload.size_bytes));
  TENSORCMP_ASSIGN_OR_RETURN(Workload moved, MoveTo(c.workload, std::move(memory)));
  return Case{std::move(moved), c.answer};
}

absl::StatusOr<Case> Pinned(const Case& c) {
  cuda::PinnedArray<std::byte> memory;
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(memory, c.workload.size_bytes));
  TENSORCMP_ASSIGN_OR_RETURN(Workload moved, MoveTo(c.workload, {memory.release(), cudaFreeHost}));
  return Case{std::move(moved), c.answer};
}

absl::StatusOr<Case> Pageable(const Case& c) { return c; }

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
  TENSORCMP_ASSIGN_OR_RETURN(const Case to, OnGpu(c));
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
void AddOptionRows(const Path& path, const Pairing& pairing, int64_t size) {
  const auto add = [&](const std::string& name, double target,
                       const std::function<Workload(const Workload&)>& change) {
    AddRace(absl::StrCat(path.name, "/", pairing.name, "/", name),
            [=, &pairing]() -> absl::StatusOr<Contenders> {
              const Case noise = Case::Make(pairing, Errors::kNoise, size);
              TENSORCMP_ASSIGN_OR_RETURN(const Case own,
                                         path.place(Case::Of(change(noise.workload))));
              TENSORCMP_ASSIGN_OR_RETURN(const Case plain, path.place(noise));
              return Contenders{own.ComparedBy(path.backend),
                                plain.ComparedBy(path.backend, "the default path", target)};
            });
  };
  add("causal-mask", 1 / 1.5, WithCausalMask);
  for (const int64_t length : {8, 1024, 1 << 19}) {
    add(absl::StrCat("logits/", length), 0, [=](const Workload& w) { return AsLogits(w, length); });
  }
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
    TENSORCMP_ASSIGN_OR_RETURN(const Case c, path.place(Case::Make(pairing, Errors::kNoise, size)));
    Contenders contenders = {c.ComparedBy(path.backend)};
    for (const int value : knob.values) {
      Tuning tuning;
      if (std::exchange(tuning.*knob.field, value) == value) continue;
      TENSORCMP_ASSIGN_OR_RETURN(auto other, MakeCudaBackend(0, Claim::kOnFirstUse, tuning));
      contenders.push_back(c.ComparedBy(std::move(other), absl::StrCat(value)));
    }
    return contenders;
  };
  AddRace(absl::StrCat("tuning/", path.name, "/", pairing.name, "/", knob.name, "=",
                       Tuning{}.*knob.field),
          prepare);
}

}  // namespace

absl::Status AddGpuRows(const Settings& settings) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, MakeCudaBackend());
  std::cout << "GPU: " << VisibleGpus()->front().name << '\n';
  if (std::getenv("CUDASIM") != nullptr) std::cout << "EMULATED: its times mean nothing\n";
  const auto own_target = [](const Pairing& pairing) { return pairing.gpu_target; };
  const auto host_target = [](const Pairing&) { return kHostTarget; };
  const Path resident{"gpu", kLog2Size, backend, OnGpu, CubSum, own_target};
  const Path pageable{"pageable", kLog2Size, backend, Pageable, PinnedCopy, host_target};
  const Path pinned{"pinned", kLog2Size, backend, Pinned, PinnedCopy, host_target};
  const int64_t size = settings.Size(int64_t{1} << kLog2Size);
  AddRows(resident, settings);
  AddOptionRows(resident, kPairings[1], size);
  AddNoise(pageable, kPairings[0], size);
  AddNoise(pinned, kPairings[0], size);

  const std::vector<Knob> knobs = {
      {"step_bytes", &Tuning::step_bytes, {1 << 10, 2 << 10, 4 << 10, 6 << 10, 8 << 10}, false},
      {"runs_per_sample", &Tuning::runs_per_sample, {32, 64, 128, 256, 1024}, false},
      {"slot_tiles", &Tuning::slot_tiles, {2048, 4096, 8192, 16384}, false},
      {"slot_count", &Tuning::slot_count, {2, 3, 4}, true},
      {"slot_bytes", &Tuning::slot_bytes, {2 << 20, 4 << 20, 8 << 20, 12 << 20}, true},
      {"copy_bytes", &Tuning::copy_bytes, {64 << 10, 256 << 10, 1 << 20}, true}};
  for (const Pairing& pairing : kPairings) {
    for (const Knob& knob : knobs) {
      if (knob.is_for_host_memory && &pairing != &kPairings[0]) continue;
      AddSweep(knob, knob.is_for_host_memory ? pageable : resident, pairing, size);
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp::bench
