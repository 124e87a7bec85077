// Any bytes are a file that is refused, or one whose tensors are refused or equal themselves.
// FUZZ_FILE is the name to give them, for the formats that only an extension tells.
#include <cstdlib>
#include <filesystem>

#include "client/formats/manifest.h"
#include "client/formats/name_map.h"
#include "client/formats/tensor_file.h"
#include "client/lib/client.h"
#include "tests/fuzz/reports.h"
#include "tests/support/files.h"

namespace tensorcmp {
namespace {

void Check(const std::string& bytes) {
  static const TempFolder folder;
  static const std::string shard = folder.Write(
      "shard", Safetensors(R"({"w": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}})", "x"));
  static const char* const name = std::getenv("FUZZ_FILE");
  static const std::unique_ptr<Client> client = MakeLocalClient(MakeCpuBackend(1));
  const std::string path = folder.Write(name != nullptr ? name : "input", bytes);
  if (path.ends_with(".txt")) ReadNameMap(path).IgnoreError();
  // A checkpoint's seeds lead to this file.
  static const std::string chunk = [] {
    const char* const seed = std::getenv("FUZZ_CHUNK");
    if (seed != nullptr) std::filesystem::copy(seed, folder.Path("chunk"));
    return folder.Path("chunk");
  }();
  // A manifest must not lead the reader out of this folder.
  if (IsManifest(path) && bytes.find_first_of("/\\.") != std::string::npos) return;
  const absl::StatusOr<TensorFile> opened =
      OpenTensorFile(path, {.decimal_comma = bytes.size() % 4 == 1});
  if (!opened.ok()) return;
  v1::Options options;
  options.set_rule(v1::RULE_BITWISE);
  // A few bytes may describe very many tensors, or a large one.
  for (const Tensor& tensor :
       std::span(opened->tensors).first(std::min<size_t>(opened->tensors.size(), 20))) {
    if (CountOf(tensor.shape) > 1 << 18) continue;
    const TensorPair pair{tensor.name, tensor, tensor};
    const Report report = client->Compare({&pair, 1}, options).value();
    const v1::Summary& summary = report.summaries(0);
    // Only these check some things while their elements are read.
    const bool checks_late =
        IsManifest(path) || opened->format == "npz" || opened->format.starts_with("PyTorch") ||
        opened->format.starts_with("Polygraphy") || opened->format.starts_with("ONNX");
    const bool is_unread = summary.has_error() && tensor.fault.ok() && !checks_late &&
                           summary.error().reason() != v1::ERROR_REASON_LIMIT;
    if (is_unread || summary.verdict() == v1::VERDICT_FAIL) abort();
    CheckEveryForm(report);
  }
}

}  // namespace
}  // namespace tensorcmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorcmp::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
