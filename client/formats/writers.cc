// The path decides which format tensors are written in.
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/output_file.h"
#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

absl::Status WriteOne(const fs::path& path, const Tensor& tensor, bool is_raw) {
  TENSORCMP_RETURN_IF_ERROR(MakeFolderOf(path));
  const auto write = [&]() -> absl::Status {
    if (!is_raw && IsPacked(tensor.type)) return Invalid(".npy cannot hold a packed type");
    TENSORCMP_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Replacing(path));
    if (!is_raw) TENSORCMP_RETURN_IF_ERROR(out.Append(NpyHeader(tensor.type, tensor.shape)));
    TENSORCMP_RETURN_IF_ERROR(AppendTensor(out, tensor));
    return out.Commit();
  };
  return Within(path.native(), write());
}

}  // namespace

absl::Status MakeFolderOf(const fs::path& path) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  return error ? Within(path.native(), absl::ErrnoToStatus(error.value(), "cannot make its folder"))
               : absl::OkStatus();
}

absl::Status CheckStaysInFolder(const std::string& name) {
  for (const std::string_view part : absl::StrSplit(name, '/')) {
    if (!part.empty() && part != "." && part != ".." && !absl::StrContains(part, '\0')) continue;
    return Invalid(Quoted(name), " cannot name a file in a folder; write a .safetensors file");
  }
  return absl::OkStatus();
}

absl::Status AppendTensor(OutputFile& out, const Tensor& tensor) {
  if (tensor.wait) TENSORCMP_RETURN_IF_ERROR(tensor.wait());
  return AppendElements(out, *tensor.source, tensor.type, CountOf(tensor.shape));
}

absl::Status WriteTensors(const std::string& path, std::span<const Tensor> tensors, bool is_raw) {
  std::set<std::string_view> names;
  for (const Tensor& tensor : tensors) {
    if (!names.insert(tensor.name).second)
      return Invalid("two tensors are named ", Quoted(tensor.name));
  }
  const auto ends_with = [&](const char* end) { return absl::EndsWithIgnoreCase(path, end); };
  const bool is_bare = ends_with(".bin") || ends_with(".raw");
  const bool is_lone = is_bare || ends_with(".npy"), is_safetensors = ends_with(".safetensors");
  if (is_raw && !is_bare && (is_lone || is_safetensors)) {
    return Invalid(path, ": raw bytes go into a folder or a .bin file");
  }
  if (is_safetensors) {
    TENSORCMP_RETURN_IF_ERROR(MakeFolderOf(path));
    return WriteSafetensors(path, tensors);
  }
  if (is_lone && tensors.size() == 1) return WriteOne(path, tensors[0], is_bare);
  if (is_lone || WithoutExtension(path) != path) {
    return Invalid(path, is_lone ? ": it holds only one tensor" : ": that format is only read",
                   "; name a folder or a .safetensors file");
  }
  for (const Tensor& tensor : tensors) TENSORCMP_RETURN_IF_ERROR(CheckStaysInFolder(tensor.name));
  for (const Tensor& tensor : tensors) {
    TENSORCMP_RETURN_IF_ERROR(
        WriteOne(fs::path(path) / (tensor.name + (is_raw ? ".bin" : ".npy")), tensor, is_raw));
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
