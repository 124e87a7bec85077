#include "client/formats/tensor_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "base/arithmetic.h"
#include "base/text.h"
#include "client/formats/manifest.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

// Recognizes files that people mistake for tensor files. Returns OK for any other.
absl::Status CheckNotLookalike(std::string_view start) {
  static constexpr std::pair<std::string_view, std::string_view> kLookalikes[] = {
      {"version https://", "it is a Git LFS pointer, not the data; run git lfs pull"},
      {"\x1f\x8b\x08", "it is compressed with gzip; unpack it first"},
      {"\x80\x04\x95", "it is a plain pickle; save it with torch.save or numpy.savez"},
  };
  for (const auto& [signature, message] : kLookalikes) {
    if (start.starts_with(signature)) return Invalid(message);
  }
  return absl::OkStatus();
}

// Returns the format that the path's extension stands for, and that extension.
std::pair<const Format*, std::string_view> ByExtension(std::string_view path) {
  for (const Format& format : kFormats) {
    for (const std::string_view extension : format.extensions) {
      if (!extension.empty() && absl::EndsWithIgnoreCase(path, extension)) {
        return {&format, extension};
      }
    }
  }
  return {};
}

const Format* BySignature(std::string_view start) {
  const auto* found = std::ranges::find_if(kFormats, [&](const Format& format) {
    return format.has_signature != nullptr && format.has_signature(start);
  });
  return found == kFormats.end() ? nullptr : found;
}

absl::StatusOr<std::string> StartOf(const Content& content) {
  return content.ReadText(0, std::min(kSignatureBytes, content.size()));
}

const Format* FormatOf(const std::string& path) {
  if (const Format* format = ByExtension(path).first) return format;
  const absl::StatusOr<Content> content = Content::OfFile(path);
  return content.ok() ? BySignature(StartOf(*content).value_or("")) : nullptr;
}

absl::StatusOr<TensorFile> ReadFile(const std::string& path, const FileHints& hints) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string start, StartOf(content));
  const Input input{path, content, hints};
  absl::Status cause;
  const Format* signed_as = BySignature(start);
  if (signed_as != nullptr) {
    absl::StatusOr<TensorFile> file = signed_as->read(input);
    if (file.ok()) return file;
    cause = file.status();
  }
  // Only safetensors' signature is weak enough to be a lookalike's.
  if (signed_as == nullptr || signed_as->read == ReadSafetensors) {
    if (absl::Status lookalike = CheckNotLookalike(start); !lookalike.ok()) cause = lookalike;
  }
  const auto [format, extension] = ByExtension(path);
  if (format == nullptr && cause.ok() && IsJson(path)) return ReadShardIndex(input);
  // Raw integers can start like a signature by chance.
  if (format == nullptr || format->read == nullptr) return ReadRaw(input, cause);
  TENSORCMP_RETURN_IF_ERROR(cause);
  if (start.empty()) return Invalid("the file is empty");
  if (format->has_signature == nullptr) return format->read(input);
  return Invalid("it does not start as a ", extension,
                 " file does; it is truncated or of another format");
}

// Names a lone nameless tensor after its file, and puts the path before faults and notes.
absl::Status AttachPath(const std::string& path, TensorFile& file) {
  const std::string prefix = path + ": ";
  std::unordered_set<std::string_view> names;
  struct stat info{};
  const bool is_file = !file.is_folder() && stat(path.c_str(), &info) == 0;
  for (Tensor& tensor : file.tensors) {
    // The tensors of an index or a manifest have been attached to their own files.
    const bool is_own = is_file && tensor.origin == 0;
    if (is_own) tensor.origin = absl::HashOf(info.st_dev, info.st_ino, names.size());
    if (tensor.name.empty() && file.tensors.size() == 1) {
      tensor.name = std::filesystem::path(path).stem();
    }
    if (!names.insert(tensor.name).second) {
      return Invalid("it has two tensors named ", Quoted(tensor.name));
    }
    if (is_own && !tensor.fault.message().starts_with(prefix)) {
      tensor.fault = Within(path, tensor.fault);
    }
  }
  for (std::string& note : file.notes)
    note.insert(0, is_file && file.format != "shard index" && !IsManifest(path) ? prefix : "");
  return absl::OkStatus();
}

}  // namespace

std::string_view WithoutExtension(std::string_view name) {
  return name.substr(0, name.size() - ByExtension(name).second.size());
}

bool IsJson(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".json"); }

bool IsTensorFile(const std::string& path) { return FormatOf(path) != nullptr; }

bool MayHaveParts(const std::string& path) {
  const Format* format = FormatOf(path);
  return format != nullptr && format->has_parts;
}

bool IsTextTable(std::string_view path) {
  const Format* format = ByExtension(path).first;
  return format != nullptr && format->read == ReadTextTable;
}

absl::Status UnknownFormatError(const Content& content) {
  TENSORCMP_RETURN_IF_ERROR(CheckNotLookalike(StartOf(content).value_or("")));
  return Invalid("it is of no known format");
}

void MergeFileInfo(const TensorFile& part, TensorFile& whole) {
  whole.notes.insert(whole.notes.end(), part.notes.begin(), part.notes.end());
  whole.parts.insert(whole.parts.end(), part.parts.begin(), part.parts.end());
  whole.used_type_hint |= part.used_type_hint;
  whole.used_shape_hint |= part.used_shape_hint;
}

absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints) {
  const DefaultArithmetic arithmetic;
  std::error_code ignored;
  absl::StatusOr<TensorFile> file = std::filesystem::is_directory(path, ignored)
                                        ? ReadFolder(path, hints)
                                    : IsManifest(path) ? OpenManifest(path)
                                                       : ReadFile(path, hints);
  const absl::Status status = file.ok() ? AttachPath(path, *file) : file.status();
  if (status.ok()) return file;
  return status.message().starts_with(path + ": ") ? status : Within(path, status);
}

}  // namespace tensorcmp
