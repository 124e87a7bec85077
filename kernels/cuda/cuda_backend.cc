// Gives each span to one of the GPUs.
#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/str_join.h"
#include "kernels/backend.h"
#include "kernels/cuda/ring.h"

namespace tensorcmp {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::span<const Gpu> gpus, int threads, const cuda::Tuning& tuning)
      : gpus_(gpus), workers_(threads) {
    for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) rings_.emplace_back(gpu, tuning);
  }

  // One GPU is enough. The others are tried again when an operand lies there.
  absl::Status ClaimAll() {
    absl::Status first_failure;
    for (cuda::Ring& ring : rings_) first_failure.Update(Within(Name(ring), ring.Claim()));
    return std::ranges::any_of(rings_, &cuda::Ring::is_claimed) ? absl::OkStatus() : first_failure;
  }

  std::string_view name() const override { return "cuda"; }

  std::string description() const override {
    return absl::StrJoin(rings_, "; ", [this](std::string* out, const cuda::Ring& ring) {
      const Gpu& gpu = gpus_[ring.gpu()];
      absl::StrAppend(out, gpu.name, ", compute capability ", gpu.compute_capability, ", ",
                      gpu.memory_bytes >> 20, " MiB", ring.is_claimed() ? "" : ", not in use");
    });
  }

  absl::Status Run(std::span<const Span> spans) override {
    std::map<int, std::vector<Span>> by_gpu;
    const int for_host = LeastLoaded();
    for (const Span& span : spans) by_gpu[GpuOf(span, for_host)].push_back(span);
    for (const auto& [gpu, its_spans] : by_gpu) {
      const absl::Status status = rings_[gpu].Run(its_spans, workers_);
      if (!status.ok()) return Within(Name(rings_[gpu]), status);
    }
    return absl::OkStatus();
  }

  void ForEach(size_t tasks, const std::function<void(size_t)>& task) override {
    workers_.ForEach(tasks, task);
  }

  std::vector<GpuLoad> Probe() override {
    std::vector<GpuLoad> loads;
    for (cuda::Ring& ring : rings_) {
      GpuLoad load{gpus_[ring.gpu()].uuid};
      if (ring.is_claimed() && ring.Probe(load).ok()) loads.push_back(std::move(load));
    }
    return loads;
  }

  bool is_dead() const override { return std::ranges::any_of(rings_, &cuda::Ring::is_dead); }

 private:
  std::string Name(const cuda::Ring& ring) const {
    return absl::StrCat(gpus_[ring.gpu()].name, " (", gpus_[ring.gpu()].uuid, ")");
  }

  static int GpuOf(const Span& span, int for_host) {
    const auto* resident = std::ranges::find_if_not(span.memory, &Memory::is_host);
    return resident == span.memory.end() ? for_host : resident->gpu;
  }

  int LeastLoaded() const {
    const auto cost = [](const cuda::Ring& r) { return std::pair(!r.is_claimed(), r.load()); };
    return std::ranges::min_element(rings_, {}, cost)->gpu();
  }

  std::span<const Gpu> gpus_;
  Workers workers_;
  std::deque<cuda::Ring> rings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int threads, Claim claim,
                                                         const cuda::Tuning& tuning) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::span<const Gpu> gpus, VisibleGpus());
  auto backend = std::make_unique<CudaBackend>(gpus, threads, tuning);
  if (claim == Claim::kAllNow) {
    TENSORCMP_RETURN_IF_ERROR(Within("no usable GPU", backend->ClaimAll()));
  }
  return backend;
}

}  // namespace tensorcmp
