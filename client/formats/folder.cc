// A folder's tensors are named after the relative paths of their files.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/formats/companions.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

class FolderReader {
 public:
  FolderReader(const std::string& root, const FileHints& hints) : root_(root), hints_(hints) {}

  absl::StatusOr<TensorFile> Read() {
    TENSORCMP_RETURN_IF_ERROR(List(""));
    std::ranges::sort(files_, [](const std::string& a, const std::string& b) {
      const int order = strverscmp(std::string(WithoutExtension(a)).c_str(),
                                   std::string(WithoutExtension(b)).c_str());
      return order != 0 ? order < 0 : a < b;
    });
    // Shards are read through their index, and must not be read again as separate files.
    std::unordered_map<std::string, absl::StatusOr<TensorFile>> indexes;
    std::set<fs::path> shards;
    for (const std::string& name : files_) {
      if (!MayHaveParts(root_ / name)) continue;
      const auto& index = indexes[name] = OpenTensorFile(root_ / name);
      if (!index.ok()) continue;
      for (const fs::path part : index->parts) shards.insert(part.lexically_normal());
    }
    for (const std::string& name : files_) {
      const fs::path path = root_ / name;
      if (shards.contains(path.lexically_normal())) continue;
      out_.parts.push_back(path);
      Add(name, indexes.contains(name) ? std::move(indexes[name]) : OpenTensorFile(path, hints_));
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(out_.tensors), kMaxTensors));
    }
    std::ranges::sort(unknown_);
    for (const std::string& name : unknown_) {
      if (shards.contains((root_ / name).lexically_normal())) continue;
      out_.parts.push_back(root_ / name);
      AddOpaque(name);
    }
    for (const auto& [note, names] : files_by_note_) {
      out_.notes.push_back(absl::StrCat(root_.native(), ": ", QuotedList(names), ": ", note));
    }
    std::ranges::sort(skipped_);
    if (!skipped_.empty()) {
      out_.notes.push_back(
          absl::StrCat(root_.native(), ": skipped what holds no results: ", QuotedList(skipped_)));
    }
    return std::move(out_);
  }

 private:
  absl::Status List(const std::string& prefix) {
    std::error_code error;
    const fs::path real = fs::canonical(root_ / prefix, error);
    if (std::ranges::count(ancestors_, real) > 0) {
      return Invalid(Quoted(prefix), " is a link to a folder that holds it");
    }
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of folders", std::ssize(ancestors_), kMaxNesting));
    ancestors_.push_back(real);
    for (fs::directory_iterator entry(root_ / prefix, error), end; !error && entry != end;
         entry.increment(error)) {
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("files", ++entry_count_, kMaxTensors));
      const std::string base_name = entry->path().filename(), name = prefix + base_name;
      if (std::error_code ignored; !entry->is_directory(ignored)) {
        Classify(base_name, name);
      } else if (IsCompanionFolder(base_name)) {
        skipped_.push_back(name);
      } else {
        TENSORCMP_RETURN_IF_ERROR(List(name + "/"));
      }
    }
    ancestors_.pop_back();
    return error ? Invalid("cannot list ", Quoted(prefix), ": ", error.message())
                 : absl::OkStatus();
  }

  // A binary tensor file is read even if it has a companion's name, as license.npy does.
  void Classify(const std::string& base_name, const std::string& name) {
    const std::string path = root_ / name;
    const bool is_known = IsTensorFile(path);
    const bool is_companion =
        IsAttributeFile(base_name) || ((!is_known || IsTextTable(base_name)) &&
                                       (IsCompanionFile(base_name) || IsSavedReport(path)));
    (is_companion ? skipped_ : is_known ? files_ : unknown_).push_back(name);
  }

  // Without a `cause`, the error says that the file's format is unknown.
  void AddOpaque(const std::string& file_name, absl::Status cause = absl::OkStatus()) {
    const std::string path = root_ / file_name;
    const absl::StatusOr<Content> content = Content::OfFile(path);
    if (!content.ok()) return Add(file_name, Unreadable(file_name, Within(path, content.status())));
    if (cause.ok()) cause = Within(path, UnknownFormatError(*content));
    Add(file_name, Opaque(file_name, content, cause));
  }

  void Add(const std::string& file_name, absl::StatusOr<TensorFile> file) {
    const std::string stem(WithoutExtension(file_name));
    std::error_code ignored;
    if (absl::IsNotFound(file.status()) && !IsJson(file_name) &&
        fs::is_regular_file(root_ / file_name, ignored)) {
      return AddOpaque(file_name, file.status());
    }
    if (!file.ok()) return Add(file_name, Unreadable(stem, file.status()));
    for (const std::string& note : std::exchange(file->notes, {})) {
      const std::string prefix = (root_ / file_name).native() + ": ";
      files_by_note_[std::string(absl::StripPrefix(note, prefix))].push_back(file_name);
    }
    MergeFileInfo(*file, out_);
    if (file->tensors.empty()) skipped_.push_back(file_name);
    const bool has_one = std::ranges::count(file->tensors, Extra::kNone, &Tensor::extra) == 1;
    for (Tensor& tensor : file->tensors) {
      tensor.name = file->format == kCheckpointFormat
                        ? file_name.substr(0, file_name.rfind('/') + 1) + tensor.name
                    : has_one && !tensor.is_extra() ? stem
                                                    : absl::StrCat(stem, "/", tensor.name);
      Add(file_name, std::move(tensor));
    }
  }

  void Add(const std::string& file_name, Tensor tensor) {
    const auto [entry, is_new] = origins_.try_emplace(tensor.name, out_.tensors.size(), file_name);
    if (is_new) return out_.tensors.push_back(std::move(tensor));
    const auto& [position, first_file] = entry->second;
    out_.tensors[position] =
        Unreadable(tensor.name, Invalid(root_.native(), ": both ", Quoted(first_file), " and ",
                                        Quoted(file_name), " hold it; remove or rename one"));
  }

  const fs::path root_;
  const FileHints& hints_;
  std::vector<fs::path> ancestors_;
  int64_t entry_count_ = 0;
  std::vector<std::string> files_, unknown_, skipped_;  // These are relative to the root.
  std::unordered_map<std::string, std::pair<size_t, std::string>> origins_;
  std::map<std::string, std::vector<std::string>> files_by_note_;  // This maps a note to its files.
  TensorFile out_{.format = "folder"};
};

}  // namespace

absl::StatusOr<TensorFile> ReadFolder(const std::string& path, const FileHints& hints) {
  return FolderReader(path, hints).Read();
}

}  // namespace tensorcmp
