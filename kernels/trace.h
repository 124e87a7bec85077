// Names ranges for Nsight Systems and other NVTX tools. They cost nothing unless one is attached.
#pragma once

namespace tensorcmp {

// The range lasts as long as this object's scope, on the current thread.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();  // NOLINT(performance-trivially-destructible): only without CUDA.
};

}  // namespace tensorcmp
