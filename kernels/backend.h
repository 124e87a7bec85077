// The engine's interface: spans of operands in, partial results out.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/tally.h"

namespace tensorcmp {

enum class Memory : uint8_t { kHost, kDevice };

// A range of one pair's elements. It starts on a tile, right after the pair's previous span, and
// only the pair's last span may end inside a tile.
struct Span {
  Tally* tally = nullptr;
  int64_t first = 0;
  int64_t count = 0;
  ByRole<const std::byte*> data{};  // Element `first` of each operand, at any alignment.
  ByRole<Memory> memory{};
};

class Backend {
 public:
  virtual ~Backend() = default;

  // "cpu" or "cuda", as reports give it.
  virtual std::string_view name() const = 0;
  // The hardware in use, for logs.
  virtual std::string description() const = 0;

  // Compares a batch of spans and adds the results to their tallies. Nothing reads the operands
  // after it returns. On an error the tallies are incomplete. Any thread may call it at any time.
  virtual absl::Status Run(std::span<const Span> spans) = 0;
};

// With `threads` 0, one for each core. It never uses more threads than there are cores.
std::unique_ptr<Backend> MakeCpuBackend(int threads = 0);

// Uses the first visible GPU, and allocates all that it will ever need. If there is no usable GPU,
// the status says why. `threads` copy host memory into the pinned buffers.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int threads = 0);

}  // namespace tensorcmp
