// A backend runs reductions over spans of operands, and adds the results to their tallies.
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
#include "kernels/reduce/tally.h"

namespace tensorcmp {

inline bool AllOnHost(const ByRole<Memory>& memory) {
  return std::ranges::all_of(memory, &Memory::is_host);
}

// A span is a range of one pair's elements. It starts on a tile, right after its tally's previous
// span, and only the last may end inside a tile.
struct Span {
  Tally* tally = nullptr;
  int64_t first = 0;
  int64_t count = 0;
  ByRole<const std::byte*> data{};  // These point at element `first`, at any alignment.
  ByRole<Memory> memory{};
  // The backend gathers these operands, whose `data` is their origin. Each is in host memory, or in
  // the primary context of the only GPU that holds any.
  ByRole<const StridedArray*> strided{};
};

struct GpuLoad {
  std::string uuid;
  int64_t free_bytes = 0;
  int64_t total_bytes = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Returns "cpu" or "cuda", as reports give it.
  virtual std::string_view name() const = 0;
  // Returns the name of the backend that would take operands in this memory.
  virtual std::string_view NameFor(const ByRole<Memory>& /*memory*/) const { return name(); }
  // Describes the hardware in use, for logs.
  virtual std::string description() const = 0;

  // Reduces a batch of spans and adds the results to their tallies. Nothing reads the operands
  // after it returns. On an error the tallies are incomplete. Any thread may call it at any time.
  virtual absl::Status Run(std::span<const Span> spans) = 0;

  // Calls task(0) to task(tasks - 1), and waits. A backend that has threads lends them.
  virtual void ForEach(size_t tasks, const std::function<void(size_t)>& task) {
    for (size_t i = 0; i < tasks; ++i) task(i);
  }

  // Asks each GPU in use about its memory, which also shows whether it has died while idle.
  virtual std::vector<GpuLoad> Probe() { return {}; }
  // Returns whether a Run or a Probe has failed in a way that only a new process can cure.
  virtual bool is_dead() const { return false; }
};

// Zero threads means one for each core, which is also the most that it uses.
std::unique_ptr<Backend> MakeCpuBackend(int threads = 0);

// This says when the CUDA backend takes a context and its fixed memory on a GPU.
enum class Claim : uint8_t { kOnFirstUse, kAllNow };

// Compares a pair on the GPU that holds its first GPU operand, and copies the others there. Pairs
// in host memory go to the least busy of the claimed GPUs, or else to the first. If there is no
// usable GPU, the status says why. `threads` copy host memory into the pinned buffers.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int threads = 0,
                                                         Claim claim = Claim::kOnFirstUse,
                                                         const cuda::Tuning& tuning = {});

// Uses CUDA for pairs that have an operand on a GPU. The others never start CUDA.
std::unique_ptr<Backend> MakeAutoBackend(int threads = 0);

}  // namespace tensorcmp
