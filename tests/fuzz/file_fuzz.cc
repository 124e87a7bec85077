// Any bytes are a file that is refused, or one whose tensors can be read whole and equal
// themselves.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "client/formats/tensor_file.h"
#include "client/lib/client.h"
#include "client/report/report.h"

namespace tensorcmp {
namespace {

void Check(const uint8_t* data, size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::unique_ptr<Client> client = MakeLocalClient(MakeCpuBackend(1));
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) abort();
  const absl::StatusOr<TensorFile> opened = OpenTensorFile(absl::StrCat("/proc/self/fd/", file));
  if (!opened.ok()) return;
  v1::Options options;
  options.set_rule(v1::RULE_BITWISE);
  for (const Tensor& tensor : opened->tensors) {
    const TensorPair pair{tensor.name, tensor, tensor};
    const Report report = client->Compare({&pair, 1}, options).value();
    const v1::Summary& summary = report.summaries(0);
    const bool is_unread =
        summary.has_error() && summary.error().reason() != v1::ERROR_REASON_LIMIT;
    if (is_unread || summary.mismatch_count() != 0) abort();
    if (TextReport(report, {}).find('\x1b') != std::string::npos || !JsonReport(report).ok())
      abort();
  }
}

}  // namespace
}  // namespace tensorcmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorcmp::Check(data, size);
  return 0;
}
