// The engine's interface: spans of operands in, partial results out.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cuda/tuning.h"
#include "kernels/gpu.h"
#include "kernels/reduce/error_scan.h"
#include "kernels/reduce/tally.h"

namespace tensorcmp {

inline bool AllOnHost(const ByRole<Memory>& memory) {
  return std::ranges::all_of(memory, &Memory::is_host);
}

// A range of one pair's elements. It starts on a tile, right after the pair's previous span, and
// only the pair's last span may end inside a tile.
struct Span {
  Tally* tally = nullptr;
  int64_t first = 0;
  int64_t count = 0;
  ByRole<const std::byte*> data{};  // Element `first` of each operand, at any alignment.
  ByRole<Memory> memory{};
  // Set for a mask that is not dense, in the primary context of the only GPU that holds operands.
  // It is gathered while it is staged, and so needs no memory of its own. Its `data` is its origin.
  const StridedArray* strided_mask = nullptr;
};

// Called on any thread, and on several at once.
using VisitPiece = std::function<void(const ErrorScanPiece&)>;

struct GpuLoad {
  std::string uuid;
  int64_t free_bytes = 0;
  int64_t total_bytes = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // "cpu" or "cuda", as reports give it.
  virtual std::string_view name() const = 0;
  // The same, for a pair whose operands lie there.
  virtual std::string_view NameFor(const ByRole<Memory>& /*memory*/) const { return name(); }
  // The hardware in use, for logs.
  virtual std::string description() const = 0;

  // Compares a batch of spans and adds the results to their tallies. Nothing reads the operands
  // after it returns. On an error the tallies are incomplete. Any thread may call it at any time.
  virtual absl::Status Run(std::span<const Span> spans) = 0;

  // Visits every piece of a span that starts on one, in any order. It only reads the tally's plan.
  virtual absl::Status ScanErrors(const Span& span, const ErrorScanParams& params,
                                  const VisitPiece& visit) = 0;

  // Calls task(0) to task(tasks - 1), and waits. A backend that has threads lends them.
  virtual void ForEach(size_t tasks, const std::function<void(size_t)>& task) {
    for (size_t i = 0; i < tasks; ++i) task(i);
  }

  // Asks each GPU in use about its memory, which also shows whether it has died while idle.
  virtual std::vector<GpuLoad> Probe() { return {}; }
  // Whether a Run or a Probe has failed in a way that only a new process can cure.
  virtual bool is_dead() const { return false; }
};

// With `threads` 0, one for each core. It never uses more threads than there are cores.
std::unique_ptr<Backend> MakeCpuBackend(int threads = 0);

// When the CUDA backend takes a context and its fixed memory on a GPU.
enum class Claim : uint8_t { kOnFirstUse, kAllNow };

// Compares a pair on the GPU that holds its first GPU operand, and copies the others there. Pairs
// in host memory go to the least busy of the claimed GPUs, or else to the first. If there is no
// usable GPU, the status says why. `threads` copy host memory into the pinned buffers.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int threads = 0,
                                                         Claim claim = Claim::kOnFirstUse,
                                                         const cuda::Tuning& tuning = {});

// CUDA for pairs that have an operand on a GPU, and the CPU for the rest, which never start CUDA.
std::unique_ptr<Backend> MakeAutoBackend(int threads = 0);

}  // namespace tensorcmp
