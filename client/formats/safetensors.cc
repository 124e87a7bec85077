// The safetensors format: an 8-byte length, a JSON header, then every tensor's bytes end to end.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "client/formats/readers.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

using nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

struct Entry {
  Tensor tensor;
  int64_t begin = 0, end = 0;
};

uint64_t HeaderLength(std::string_view start) {
  return LoadAs<uint64_t>(reinterpret_cast<const std::byte*>(start.data()), 0);
}

std::string SafetensorsName(const TypeInfo& info) {
  if (info.type == DType::kF8e4m3fn) return "F8_E4M3";
  if (info.type == DType::kF8e5m2) return "F8_E5M2";
  return absl::AsciiStrToUpper(info.name);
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
  const auto* info = std::ranges::find(kTypes, type_name->get<std::string>(), SafetensorsName);
  if (info == kTypes.end()) {
    return Invalid("its type ", Quoted(type_name->get<std::string>()),
                   " is not supported; the types are ", TypeNames());
  }
  TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, WholeNumbers(entry, "shape"));
  TENSORCMP_ASSIGN_OR_RETURN(const Dims offsets, WholeNumbers(entry, "data_offsets"));
  if (offsets.size() != 2) return Invalid("data_offsets must be a start and an end");
  TENSORCMP_RETURN_IF_ERROR(CheckSize(info->type, shape, offsets[1] - offsets[0]));
  return Entry{{name, info->type, shape}, offsets[0], offsets[1]};
}

// Takes each entry as the parser finishes it, which keeps the header's order and shows repeats.
absl::StatusOr<std::vector<Entry>> ReadEntries(const std::string& text) {
  std::vector<Entry> entries;
  std::unordered_set<std::string> names;
  std::string name;
  absl::Status status;
  const auto on_event = [&](int depth, json::parse_event_t event, const json& value) {
    using Event = json::parse_event_t;
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return depth < 4;
    if (event == Event::key) {
      name = value.get<std::string>();
      if (!names.insert(name).second)
        status.Update(Invalid("it has two tensors named ", Quoted(name)));
      return true;
    }
    if (name == "__metadata__") return false;
    absl::StatusOr<Entry> entry = ReadEntry(name, value);
    status.Update(Within("tensor " + Quoted(name), entry.status()));
    if (entry.ok()) entries.push_back(*std::move(entry));
    return false;
  };
  if (json::parse(text, on_event, /*allow_exceptions=*/false).is_discarded()) {
    return Invalid("its safetensors header is not valid JSON");
  }
  TENSORCMP_RETURN_IF_ERROR(status);
  return entries;
}

// The format allows no overlaps and no bytes that belong to no tensor.
absl::Status CheckCoverage(std::vector<Entry> entries, int64_t available) {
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

}  // namespace

bool LooksLikeSafetensors(std::string_view start) {
  if (start.size() < kLengthBytes + 2 || start[kLengthBytes] != '{') return false;
  const char next = start[kLengthBytes + 1];
  const uint64_t length = HeaderLength(start);
  return length >= 2 && length <= kMaxHeaderBytes &&
         (next == '"' || next == '}' || absl::ascii_isspace(next));
}

absl::StatusOr<TensorFile> ReadSafetensors(const SharedFile& file, const FileHints& /*hints*/) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::string length_field, file->Read(0, kLengthBytes));
  const auto length = static_cast<int64_t>(std::min(HeaderLength(length_field), kMaxHeaderBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, file->Read(kLengthBytes, length));
  TENSORCMP_ASSIGN_OR_RETURN(std::vector<Entry> entries, ReadEntries(text));
  const int64_t data_start = kLengthBytes + length;
  TENSORCMP_RETURN_IF_ERROR(CheckCoverage(entries, file->size() - data_start));
  TensorFile out;
  for (Entry& entry : entries) {
    entry.tensor.source = MakeFileSource(file, data_start + entry.begin, entry.tensor.type);
    out.tensors.push_back(std::move(entry.tensor));
  }
  return out;
}

}  // namespace tensorcmp
