// A sharded checkpoint's index is JSON whose weight_map names each tensor's file.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct IndexEntry {
  std::string tensor, shard;
};

// Takes each entry as the parser finishes it, which keeps the order.
absl::StatusOr<std::vector<IndexEntry>> ReadWeightMap(const std::string& text) {
  std::vector<IndexEntry> entries;
  bool is_inside = false;
  const auto on_event = [&](int depth, json::parse_event_t event, const json& value) {
    const bool is_key = event == json::parse_event_t::key;
    if (depth == 1 && is_key) is_inside = value == "weight_map";
    if (depth == 2 && is_inside && is_key) {
      entries.push_back({value.get<std::string>()});
    } else if (depth == 2 && is_inside && !entries.empty() && value.is_string()) {
      entries.back().shard = value.get<std::string>();
    }
    return depth < 2 || (depth == 2 && is_key);
  };
  if (json::parse(text, on_event, /*allow_exceptions=*/false).is_discarded()) {
    return Invalid("it is not valid JSON");
  }
  if (entries.empty())
    return Invalid(
        "it is JSON with no weight_map, so no index of shards; a manifest's name ends in "
        ".manifest.json");
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(entries), kMaxTensors));
  return entries;
}

absl::StatusOr<TensorFile> OpenShard(const Input& index, const IndexEntry& entry) {
  const fs::path name(entry.shard);
  if (name.empty() || name.is_absolute() || std::ranges::count(name, "..") > 0 ||
      entry.shard.find('\0') != std::string::npos) {
    return Invalid("tensor ", Quoted(entry.tensor), " must name a file in the index's folder, not ",
                   Quoted(entry.shard));
  }
  const fs::path path = fs::path(index.path).parent_path() / name;
  if (std::error_code ignored; fs::is_directory(path, ignored) || IsJson(entry.shard)) {
    return Invalid("the shard ", Quoted(entry.shard), " is a folder or another index");
  }
  TENSORCMP_ASSIGN_OR_RETURN(TensorFile shard, OpenTensorFile(path));
  for (const Tensor& tensor : shard.tensors) {
    if (tensor.fit) TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  }
  shard.parts.push_back(path);
  return shard;
}

}  // namespace

absl::StatusOr<TensorFile> ReadShardIndex(const Input& input) {
  const int64_t size = input.content.size();
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in an index", size, kMaxHeaderBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, input.content.ReadText(0, size));
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<IndexEntry> entries, ReadWeightMap(text));

  std::unordered_map<std::string_view, size_t> positions;
  for (const IndexEntry& entry : entries) {
    if (positions.emplace(entry.tensor, positions.size()).second) continue;
    return Invalid("it has two tensors named ", Quoted(entry.tensor));
  }
  TensorFile out{.tensors = std::vector<Tensor>(entries.size()), .format = "shard index"};
  std::vector<bool> is_found(entries.size());
  std::set<std::string_view> opened;
  for (size_t i = 0; i < entries.size(); ++i) {
    const IndexEntry& entry = entries[i];
    if (opened.insert(entry.shard).second) {
      TENSORCMP_ASSIGN_OR_RETURN(TensorFile shard, OpenShard(input, entry));
      MergeFileInfo(shard, out);
      for (Tensor& tensor : shard.tensors) {
        const auto found = positions.find(tensor.name);
        if (found == positions.end() && tensor.is_extra()) {
          tensor.name = absl::StrCat(entry.shard, "/", tensor.name);
          out.tensors.push_back(std::move(tensor));
          continue;
        }
        if (found == positions.end() || entries[found->second].shard != entry.shard) {
          return Invalid("the shard ", Quoted(entry.shard), " holds ", Quoted(tensor.name),
                         ", which the index does not list there");
        }
        is_found[found->second] = true;
        out.tensors[found->second] = std::move(tensor);
      }
    }
    if (!is_found[i]) {
      return Invalid("tensor ", Quoted(entry.tensor), " is not in its shard ", Quoted(entry.shard));
    }
  }
  return out;
}

}  // namespace tensorcmp
