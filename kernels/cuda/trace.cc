#include "kernels/trace.h"

#include <nvtx3/nvToolsExt.h>

namespace tensorcmp {

TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }

TraceRange::~TraceRange() { nvtxRangePop(); }

}  // namespace tensorcmp
