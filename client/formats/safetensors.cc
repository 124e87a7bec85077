// A safetensors file has an 8-byte length, a JSON header, and then the tensors' bytes end to end.
#include <utf8_validity.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/output_file.h"
#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

using nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr char kMetadataKey[] = "__metadata__";

struct Entry {
  Tensor tensor;
  int64_t begin = 0, end = 0;
};

int64_t HeaderLength(std::string_view start) {
  return LoadAs<int64_t>(reinterpret_cast<const std::byte*>(start.data()), 0);
}

absl::StatusOr<std::string> ReadHeader(const Content& content) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::string length_field, content.ReadText(0, kLengthBytes));
  const int64_t length = HeaderLength(length_field);
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in its header", length, kMaxHeaderBytes));
  return content.ReadText(kLengthBytes, length);
}

// Returns "" for a type that the format lacks.
std::string SafetensorsName(const TypeInfo& info) {
  if (info.type == DType::kF8e4m3fn) return "F8_E4M3";
  if (info.type == DType::kF8e5m2) return "F8_E5M2";
  if (info.type == DType::kF8e4m3fnuz) return "F8_E4M3FNUZ";
  if (info.type == DType::kF8e5m2fnuz) return "F8_E5M2FNUZ";
  if (info.type == DType::kF8e8m0) return "F8_E8M0";
  if (info.type == DType::kF4e2m1x2) return "F4";
  return IsPlain(info.type) || info.type == DType::kC64 ? absl::AsciiStrToUpper(info.name) : "";
}

absl::StatusOr<Dims> WholeNumbers(const json& entry, const char* field) {
  const auto list = entry.find(field);
  const auto is_size = [](const json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() < uint64_t{1} << 62;
  };
  if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_size)) {
    return Invalid(field, " must be a list of whole numbers");
  }
  return list->get<Dims>();
}

absl::StatusOr<Entry> ReadEntry(const std::string& name, const json& entry) {
  const auto type_name = entry.find("dtype");
  if (type_name == entry.end() || !type_name->is_string()) return Invalid("it has no dtype");
  TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, WholeNumbers(entry, "shape"));
  TENSORCMP_ASSIGN_OR_RETURN(const Dims offsets, WholeNumbers(entry, "data_offsets"));
  if (offsets.size() != 2 || offsets[1] < offsets[0]) {
    return Invalid("data_offsets must be a start and an end");
  }
  const auto stated = type_name->get<std::string>();
  const auto* info = std::ranges::find(kTypes, stated, SafetensorsName);
  if (info == kTypes.end() || stated.empty()) {
    return Entry{Unreadable(name, Invalid("its type ", Quoted(stated), " is not supported")),
                 offsets[0], offsets[1]};
  }
  TENSORCMP_RETURN_IF_ERROR(CheckSize(info->type, shape, offsets[1] - offsets[0]));
  return Entry{{name, info->type, shape}, offsets[0], offsets[1]};
}

// Takes each entry as the parser finishes it, which keeps the header's order and shows repeats.
absl::StatusOr<std::vector<Entry>> ReadEntries(const std::string& text) {
  // Counting first spares the time and memory of entries that would be refused.
  constexpr std::string_view kKey = "\"data_offsets\"";
  int64_t count = 0;
  for (size_t at = text.find(kKey); at != std::string::npos; at = text.find(kKey, at + 1)) ++count;
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", count, kMaxTensors));

  std::vector<Entry> entries;
  std::unordered_set<std::string> names;
  std::string name;
  absl::Status status;
  const auto on_event = [&](int depth, json::parse_event_t event, const json& value) {
    using Event = json::parse_event_t;
    if (!status.ok()) return false;
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return depth < 4;
    if (event == Event::key) {
      name = value.get<std::string>();
      if (!names.insert(name).second)
        status.Update(Invalid("it has two tensors named ", Quoted(name)));
      return true;
    }
    if (name == kMetadataKey) return false;
    absl::StatusOr<Entry> entry = ReadEntry(name, value);
    status.Update(Within("tensor " + Quoted(name), entry.status()));
    if (entry.ok()) entries.push_back(*std::move(entry));
    status.Update(CheckLimit("tensors", std::ssize(entries), kMaxTensors));
    return false;
  };
  if (json::parse(text, on_event, /*allow_exceptions=*/false).is_discarded()) {
    return Invalid("its safetensors header is not valid JSON");
  }
  TENSORCMP_RETURN_IF_ERROR(status);
  return entries;
}

// The format allows no overlaps and no bytes that belong to no tensor.
absl::Status CheckCoverage(const std::vector<Entry>& all, int64_t available) {
  std::vector<std::reference_wrapper<const Entry>> entries(all.begin(), all.end());
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
  int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) {
      return Invalid("tensor ", Quoted(entry.tensor.name), " starts at byte ", entry.begin,
                     " of the data, but the tensor before it ends at ", end);
    }
    end = entry.end;
    if (end > available) {
      return Invalid("the file is truncated: tensor ", Quoted(entry.tensor.name), " ends at byte ",
                     end, " of the data, but there are ", available);
    }
  }
  if (end < available)
    return Invalid("the file goes on for ", available - end, " bytes after its last tensor");
  return absl::OkStatus();
}

// Returns the header entry that places the tensor at `end`, and advances `end` past it.
absl::StatusOr<std::string> EntryText(const Tensor& tensor, int64_t& end) {
  TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(tensor.shape));
  const std::string type = SafetensorsName(Info(tensor.type));
  if (type.empty()) return Invalid("safetensors has no type for ", Info(tensor.type).name);
  if (tensor.quantization != nullptr) return Invalid("safetensors cannot hold its scales");
  if (tensor.name == kMetadataKey || !utf8_range::IsStructurallyValid(tensor.name)) {
    return Invalid("safetensors cannot hold that name");
  }
  const int64_t begin = std::exchange(end, end + SizeBytes(tensor.type, count));
  const json entry = {{"dtype", type}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  return absl::StrCat(json(tensor.name).dump(), ":", entry.dump());
}

}  // namespace

bool LooksLikeSafetensors(std::string_view start) {
  if (start.size() < kLengthBytes + 2 || start[kLengthBytes] != '{') return false;
  const char next = start[kLengthBytes + 1];
  const int64_t length = HeaderLength(start);
  return length >= 2 && length < int64_t{1} << 32 &&
         (next == '"' || next == '}' || absl::ascii_isspace(next));
}

absl::StatusOr<TensorFile> ReadSafetensors(const Input& input) {
  const Content& content = input.content;
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, ReadHeader(content));
  TENSORCMP_ASSIGN_OR_RETURN(std::vector<Entry> entries, ReadEntries(text));
  const int64_t data_start = kLengthBytes + std::ssize(text);
  TENSORCMP_RETURN_IF_ERROR(CheckCoverage(entries, content.size() - data_start));
  TensorFile out{.format = "safetensors"};
  for (Entry& entry : entries) {
    entry.tensor.source = content.Elements(entry.tensor.type, data_start + entry.begin);
    out.tensors.push_back(std::move(entry.tensor));
  }
  return out;
}

absl::StatusOr<std::string> SafetensorsMetadata(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, ReadHeader(content));
  const auto is_wanted = [](int depth, json::parse_event_t event, const json& value) {
    return depth < 4 && (depth != 1 || event != json::parse_event_t::key || value == kMetadataKey);
  };
  const json header = json::parse(text, is_wanted, /*allow_exceptions=*/false);
  return header.contains(kMetadataKey) ? header[kMetadataKey].dump() : "";
}

absl::Status AppendSafetensors(OutputFile& out, std::span<const Tensor> tensors,
                               std::string_view metadata) {
  // Wider types go first, which keeps each tensor aligned. The header has the caller's order.
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return Info(tensors[i].type).bits; });
  std::vector<std::string> entries(tensors.size());
  int64_t end = 0;
  for (const size_t i : order) {
    absl::StatusOr<std::string> entry = EntryText(tensors[i], end);
    if (!entry.ok()) return Within("tensor " + Quoted(tensors[i].name), entry.status());
    entries[i] = *std::move(entry);
  }
  if (!metadata.empty())
    entries.insert(entries.begin(), absl::StrCat("\"", kMetadataKey, "\":", metadata));
  std::string header = absl::StrCat("{", absl::StrJoin(entries, ","), "}");
  header.append(-header.size() % kLengthBytes, ' ');
  TENSORCMP_RETURN_IF_ERROR(ReadEntries(header).status());
  const uint64_t length = header.size();
  header.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);

  TENSORCMP_RETURN_IF_ERROR(out.Append(header));
  for (const size_t i : order) TENSORCMP_RETURN_IF_ERROR(AppendTensor(out, tensors[i]));
  return absl::OkStatus();
}

absl::Status WriteSafetensors(const std::string& path, std::span<const Tensor> tensors) {
  const auto write = [&]() -> absl::Status {
    TENSORCMP_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Replacing(path));
    TENSORCMP_RETURN_IF_ERROR(AppendSafetensors(out, tensors, ""));
    return out.Commit();
  };
  return Within(path, write());
}

}  // namespace tensorcmp
