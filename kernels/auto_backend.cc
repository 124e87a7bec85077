// Compares each pair where its operands already are.
#include <atomic>
#include <mutex>
#include <vector>

#include "kernels/backend.h"

namespace tensorcmp {
namespace {

class AutoBackend final : public Backend {
 public:
  explicit AutoBackend(int threads) : threads_(threads), cpu_(MakeCpuBackend(threads)) {}

  std::string_view name() const override { return cpu_->name(); }
  std::string_view NameFor(const ByRole<Memory>& memory) const override {
    return AllOnHost(memory) ? name() : "cuda";
  }
  std::string description() const override {
    return cpu_->description() + (has_cuda_ ? "; " + (*cuda_)->description() : "");
  }

  absl::Status Run(std::span<const Span> spans) override {
    if (std::ranges::all_of(spans, AllOnHost, &Span::memory)) return cpu_->Run(spans);
    std::vector<Span> on_host, on_gpu;
    for (const Span& span : spans) (AllOnHost(span.memory) ? on_host : on_gpu).push_back(span);
    TENSORCMP_RETURN_IF_ERROR(cpu_->Run(on_host));

    std::call_once(made_, [this] { cuda_ = MakeCudaBackend(threads_), has_cuda_ = cuda_.ok(); });
    return cuda_.ok() ? (*cuda_)->Run(on_gpu) : cuda_.status();
  }

  void ForEach(size_t tasks, const std::function<void(size_t)>& task) override {
    cpu_->ForEach(tasks, task);
  }

 private:
  int threads_;
  std::unique_ptr<Backend> cpu_;
  std::once_flag made_;
  absl::StatusOr<std::unique_ptr<Backend>> cuda_;
  std::atomic<bool> has_cuda_ = false;
};

}  // namespace

std::unique_ptr<Backend> MakeAutoBackend(int threads) {
  return std::make_unique<AutoBackend>(threads);
}

}  // namespace tensorcmp
