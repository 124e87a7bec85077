// A ring holds the slots of one GPU, which batches take turns with.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "kernels/cuda/slot.h"

namespace tensorcmp::cuda {

// Any thread may use it.
class Ring {
 public:
  Ring(int gpu, const Tuning& tuning) : gpu_(gpu), tuning_(tuning) {}
  ~Ring();

  // Loads the kernels and allocates all that the ring will ever need, unless that has been done.
  absl::Status Claim();
  // Claims the GPU first, if it must.
  absl::Status Run(std::span<const Span> spans, Workers& workers);
  // Fills in the memory of a claimed GPU. It does not wait for a batch.
  absl::Status Probe(GpuLoad& load);

  int gpu() const { return gpu_; }
  bool is_claimed() const { return is_claimed_; }
  // Counts the batches that are running or waiting.
  int load() const { return load_; }
  // An error may leave the GPU's context unusable, which only a new process cures.
  bool is_dead() const { return is_dead_; }

 private:
  void NoticeDeath();
  absl::Status RunSpans(std::span<const Span> spans, Workers& workers);

  const int gpu_;
  const Tuning tuning_;
  std::atomic<bool> is_claimed_ = false, is_dead_ = false;
  std::atomic<int> load_ = 0;
  std::mutex mutex_;
  std::vector<Slot> slots_ ABSL_GUARDED_BY(mutex_);
  std::set<int> peers_ ABSL_GUARDED_BY(mutex_);  // Operands have come from these other GPUs.
};

}  // namespace tensorcmp::cuda
