// Any bytes are a saved report that is refused, or one that can be shown.
#include "tests/fuzz/reports.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto report = tensorcmp::ParseJsonReport({reinterpret_cast<const char*>(data), size});
  if (report.ok()) tensorcmp::CheckEveryForm(*report);
  return 0;
}
