#include "kernels/cuda/ring.h"

#include "absl/cleanup/cleanup.h"
#include "kernels/cuda/context.h"
#include "kernels/reduce/slice.h"

namespace tensorcmp::cuda {

namespace {

// Smaller operands are faster to gather into one copy, even if they are pinned.
constexpr int64_t kLeastDirectBytes = 256 << 10;

Span MarkPinned(Span span) {
  const OperandTypes& types = span.tally->plan().types;
  for (int role = 0; role < kRoleCount; ++role) {
    const int64_t bytes = types.Bytes(role, span.count);
    Memory& memory = span.memory[role];
    memory.is_pinned = memory.is_host() && span.strided[role] == nullptr &&
                       bytes >= kLeastDirectBytes && IsPinned(span.data[role], bytes);
  }
  return span;
}

// Returns the most tiles that a slice can have and still lie in one dense row of a view on the GPU,
// such as a mask that is broadcast. It is 0 if those are so few that a gather is faster.
int64_t RowTiles(const Span& span, int role) {
  constexpr int64_t kLeastRowTiles = 32;
  if (span.strided[role] == nullptr || span.memory[role].is_host()) return 0;
  const Layout& layout = span.strided[role]->layout;
  const Layout::Axis row = layout.axes[layout.rank - 1];
  // Whether a slice is staged must not depend on its row.
  const auto is_aligned = [](const Layout::Axis& axis) { return axis.stride % kLoadBytes == 0; };
  if (!std::ranges::all_of(std::span(layout.axes).first(layout.rank - 1), is_aligned)) return 0;
  const bool is_long = row.size % (kLeastRowTiles * kTileElements) == 0;
  return is_long && row.stride == layout.element_bytes ? (row.size & -row.size) / kTileElements : 0;
}

// Points a slice at the rows that it can be read from without a gather.
Span InRows(Span slice) {
  for (int role = 0; role < kRoleCount; ++role) {
    if (RowTiles(slice, role) == 0) continue;
    const StridedArray* view = std::exchange(slice.strided[role], nullptr);
    slice.data[role] = view->origin + view->layout.OffsetOf(slice.first);
  }
  return slice;
}

std::vector<Span> SlicesOf(std::span<const Span> spans, int gpu, const Tuning& tuning) {
  std::vector<Span> slices = CutIntoSlices(spans, [&](const Span& span) {
    int64_t tiles = SliceTiles(InRows(span), gpu, tuning);
    for (int role = 0; role < kRoleCount; ++role) {
      if (const int64_t in_row = RowTiles(span, role); in_row > 0) tiles = std::min(tiles, in_row);
    }
    return tiles;
  });
  std::ranges::transform(slices, slices.begin(), InRows);
  return slices;
}

// Without this, a copy between two GPUs goes through the host. That still works, so a failure is
// none.
void EnablePeerAccess(int gpu, int peer) {
  int can_access = 0;
  if (!Check(cudaDeviceCanAccessPeer(&can_access, gpu, peer), "").ok() || can_access == 0) return;
  Check(cudaDeviceEnablePeerAccess(peer, 0), "").IgnoreError();
}

}  // namespace

Ring::~Ring() {
  if (slots_.empty()) return;
  const ContextScope context(gpu_);
  slots_.clear();
}

absl::Status Ring::Claim() {
  if (is_claimed_) return absl::OkStatus();
  const std::scoped_lock lock(mutex_);
  if (is_claimed_) return absl::OkStatus();
  const ContextScope context(gpu_);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  std::vector<Slot> slots(tuning_.slot_count);
  for (Slot& slot : slots) {
    const int metrics_tiles = &slot == slots.data() ? kMaxSlotTiles : kNarrowSlotTiles;
    TENSORCMP_RETURN_IF_ERROR(slot.Allocate(gpu_, tuning_, metrics_tiles));
  }
  // Loading can take seconds, which a GPU that has no room need not spend.
  TENSORCMP_RETURN_IF_ERROR(Check(LoadKernels(), "loading the kernels"));
  slots_ = std::move(slots);
  is_claimed_ = true;
  return absl::OkStatus();
}

absl::Status Ring::Probe(GpuLoad& load) {
  const ContextScope context(gpu_);
  if (const std::unique_lock idle(mutex_, std::try_to_lock); idle) NoticeDeath();
  TENSORCMP_RETURN_IF_ERROR(context.status());
  size_t free = 0, total = 0;
  TENSORCMP_RETURN_IF_ERROR(Check(cudaMemGetInfo(&free, &total), "asking for the free memory"));
  load.free_bytes = static_cast<int64_t>(free);
  load.total_bytes = static_cast<int64_t>(total);
  return absl::OkStatus();
}

// Nothing is in flight, so only a sticky error can fail a wait.
void Ring::NoticeDeath() {
  if (!slots_.front().Wait().ok()) is_dead_ = true;
}

absl::Status Ring::Run(std::span<const Span> spans, Workers& workers) {
  TENSORCMP_RETURN_IF_ERROR(Claim());
  ++load_;
  const absl::Cleanup unload = [this] { --load_; };
  const std::scoped_lock lock(mutex_);
  const ContextScope context(gpu_);
  absl::Status status = context.status().ok() ? RunSpans(spans, workers) : context.status();
  if (status.ok()) return status;
  for (Slot& slot : slots_) slot.Abandon();
  NoticeDeath();
  return status;
}

// Slots finish in the order in which they started, so tallies grow in index order.
absl::Status Ring::RunSpans(std::span<const Span> spans, Workers& workers) {
  std::vector<Span> marked(spans.size());
  std::ranges::transform(spans, marked.begin(), MarkPinned);
  for (const Span& span : spans) {
    for (const Memory& memory : span.memory) {
      if (!memory.is_host() && memory.gpu != gpu_ && peers_.insert(memory.gpu).second)
        EnablePeerAccess(gpu_, memory.gpu);
    }
  }
  const std::vector<Span> all = SlicesOf(marked, gpu_, tuning_);
  std::span slices = all;
  size_t turn = 0;
  for (; !slices.empty(); ++turn) {
    Slot& slot = slots_[turn % slots_.size()];
    TENSORCMP_RETURN_IF_ERROR(slot.Finish(workers));
    TENSORCMP_ASSIGN_OR_RETURN(const size_t taken, slot.Start(slices, workers));
    slices = slices.subspan(taken);
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(slots_[(turn + i) % slots_.size()].Finish(workers));
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp::cuda
