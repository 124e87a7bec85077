// The CPU takes a strided pair in groups of slices that lie near each other in memory. One thread
// gathers a group and reduces it from its own cache. The tiles stay those of a dense copy, and so
// do the figures.
#pragma once

#include <cstdlib>
#include <vector>

#include "kernels/backend.h"
#include "kernels/cpu/gather.h"
#include "kernels/workers.h"

namespace tensorcmp::cpu {

inline bool IsView(const Span& span) { return span.strided != decltype(span.strided){}; }

// A view is a stack of matrices, as Layout::RowAxis describes. The operand with the most columns
// leads.
struct Matrices {
  explicit Matrices(const Span& span);

  const StridedArray* lead = nullptr;
  int64_t columns = 1;
  int64_t element_bytes = 1;  // This is the most of any strided operand.
};

// Returns the most tiles for a slice of a view.
int64_t ViewSliceTiles(const Span& span);

struct ViewGroup {
  std::vector<size_t> slices;
  Patch patch;  // It covers those slices.
};

// Groups those of the slices that are views.
std::vector<ViewGroup> GroupViews(std::span<const Span> slices, int threads);

// Holds dense copies of one patch at a time, in buffers that it reuses.
class PatchBuffers {
 public:
  void Begin(const Patch& patch) { patch_ = patch, arrays_.clear(); }
  // Returns a slice of the patch with dense operands, which last until the next call.
  Span Dense(Span slice);
  // Returns how many bytes apart the copies of an operand's rows lie.
  int64_t Pitch(int64_t element_bytes) const;

 private:
  struct Buffer {
    // The contents stay only if it need not grow.
    std::byte* Reserve(int64_t wanted_bytes);

    std::unique_ptr<std::byte, decltype(&std::free)> bytes{nullptr, &std::free};
    int64_t size_bytes = 0;
  };

  const std::byte* Gather(const StridedArray& array, int64_t pitch);

  Patch patch_;
  std::vector<const StridedArray*> arrays_;  // These are in `gathered_`, in the same order.
  std::vector<Buffer> gathered_;
  ByRole<Buffer> joined_;  // They hold a slice that has several of the patch's rows.
};

// Calls task(i, buffers) for each i below `tasks`. Each thread keeps its buffers from one to the
// next.
void ForEachWithBuffers(Workers& workers, size_t tasks,
                        const std::function<void(size_t, PatchBuffers&)>& task);

}  // namespace tensorcmp::cpu
