#include "kernels/cuda/ring.h"

#include "kernels/cuda/context.h"
#include "kernels/slice.h"

namespace tensorcmp::cuda {

Ring::~Ring() {
  if (slots_ == nullptr) return;
  const ContextScope context(gpu_);
  slots_ = nullptr;
}

absl::Status Ring::Claim() {
  if (is_claimed_) return absl::OkStatus();
  const std::scoped_lock lock(mutex_);
  if (is_claimed_) return absl::OkStatus();
  const ContextScope context(gpu_);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  TENSORCMP_RETURN_IF_ERROR(Check(LoadScanKernels(), "loading the kernels"));
  auto slots = std::make_unique<Slots>();
  for (Slot& slot : *slots) TENSORCMP_RETURN_IF_ERROR(slot.Allocate(gpu_));
  slots_ = std::move(slots);
  is_claimed_ = true;
  return absl::OkStatus();
}

absl::Status Ring::Run(std::span<const Span> spans, Workers& workers) {
  TENSORCMP_RETURN_IF_ERROR(Claim());
  std::vector<Span> slices;
  for (const Span& span : spans) {
    bool staged = false;
    for (int role = 0; role < kRoleCount; ++role) staged |= NeedsStaging(span, role, gpu_);
    CutIntoSlices(span, staged ? kStagedSliceTiles : kResidentSliceTiles, slices);
  }
  ++load_;
  absl::Status status = RunInTurn(slices, workers);
  --load_;
  return status;
}

absl::Status Ring::RunInTurn(std::span<const Span> slices, Workers& workers) {
  const std::scoped_lock lock(mutex_);
  const ContextScope context(gpu_);
  absl::Status status = context.status();
  if (status.ok()) status = RunSlices(slices, workers);
  if (status.ok()) return status;
  for (Slot& slot : *slots_) slot.Abandon();
  // Nothing is in flight now, so only a sticky error can fail a second wait.
  if (!slots_->front().Wait().ok()) is_dead_ = true;
  return status;
}

// Slots finish in the order in which they started, so tallies grow in index order.
absl::Status Ring::RunSlices(std::span<const Span> slices, Workers& workers) {
  Slots& slots = *slots_;
  size_t turn = 0;
  for (; !slices.empty(); ++turn) {
    Slot& slot = slots[turn % slots.size()];
    TENSORCMP_RETURN_IF_ERROR(slot.Finish());
    TENSORCMP_ASSIGN_OR_RETURN(const size_t taken, slot.Start(slices, workers));
    slices = slices.subspan(taken);
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(slots[(turn + i) % slots.size()].Finish());
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp::cuda
