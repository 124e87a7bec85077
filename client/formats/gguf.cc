// A GGUF file has typed metadata, a description of each tensor, and then their aligned elements.
#include <google/protobuf/io/coded_stream.h>

#include <bit>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/text.h"
#include "client/formats/ggml_blocks.h"
#include "client/formats/gguf_names.h"
#include "client/formats/readers.h"
#include "kernels/element/decode.h"

namespace tensorcmp {
namespace {

constexpr uint32_t kGgufString = 8, kGgufArray = 9;
// A value's type indexes this. Strings and arrays have no entry of their own.
constexpr std::array kGgufValueTypes = {
    DType::kU8,   DType::kI8, DType::kU16, DType::kI16, DType::kU32, DType::kI32, DType::kF32,
    DType::kBool, DType::kU8, DType::kU8,  DType::kU64, DType::kI64, DType::kF64};

struct GgufEntry {
  std::string name;
  Dims shape;
  uint32_t type;
  uint64_t offset;
};

// Once a read has failed, the later ones give zeros.
class GgufHeader {
 public:
  explicit GgufHeader(const Content& content) : content_(content), stream_(content) {
    input_.SetTotalBytesLimit(kMaxHeaderBytes);
  }

  absl::Status Read() {
    if (!LooksLikeGguf(content_.ReadText(0, 4).value_or(""))) return Invalid("it is no GGUF file");
    Skip(4);
    const auto version = Number<uint32_t>();
    if (status_.ok() && version != 2 && version != 3) {
      return version % 0x10000 == 0 && version > 0
                 ? Invalid("it is a big-endian GGUF file, which is not supported")
                 : Invalid("its GGUF version is ", version, "; versions 2 and 3 are supported");
    }
    const int64_t tensor_count = Count("tensors", kMaxTensors),
                  key_count = Count("keys", kMaxTensors);
    for (int64_t i = 0; i < key_count && status_.ok(); ++i) ReadKey();
    for (int64_t i = 0; i < tensor_count && status_.ok(); ++i) {
      GgufEntry& entry = entries.emplace_back(Text());
      const auto rank = Number<uint32_t>();
      status_.Update(CheckLimit("axes", rank, kMaxRank));
      // The fastest axis comes first.
      while (status_.ok() && entry.shape.size() < rank)
        entry.shape.insert(entry.shape.begin(), Number<int64_t>());
      entry.type = Number<uint32_t>();
      entry.offset = Number<uint64_t>();
    }
    TENSORCMP_RETURN_IF_ERROR(stream_.status());
    TENSORCMP_RETURN_IF_ERROR(status_);
    const int64_t alignment = Whole("general.alignment", 32);
    if (!std::has_single_bit<uint64_t>(alignment))
      return Invalid("its alignment is no power of two");
    data_start = (input_.CurrentPosition() + alignment - 1) / alignment * alignment;
    return absl::OkStatus();
  }

  // Returns 0 for a number that is out of range.
  int64_t Whole(const std::string& key, int64_t otherwise) const {
    const auto found = numbers_.find(key);
    if (found == numbers_.end()) return otherwise;
    return found->second >= 0 && found->second < 0x1p31 ? static_cast<int64_t>(found->second) : 0;
  }

  std::string architecture;
  std::vector<GgufEntry> entries;
  std::vector<Tensor> values;  // These are the keys that hold a number or a list of numbers.
  int64_t data_start = 0;

 private:
  void Require(bool condition) {
    if (condition || !status_.ok()) return;
    status_ = input_.CurrentPosition() >= kMaxHeaderBytes
                  ? CheckLimit("bytes in its header", INT64_MAX, kMaxHeaderBytes)
                  : Invalid("its GGUF header is truncated or damaged near byte ",
                            input_.CurrentPosition());
  }
  void Skip(int64_t size) {
    Require(status_.ok() && size <= kMaxHeaderBytes && input_.Skip(static_cast<int>(size)));
  }

  template <class T>
  T Number() {
    T number = 0;
    Require(status_.ok() && input_.ReadRaw(&number, sizeof number));
    return status_.ok() ? number : 0;
  }
  int64_t Count(std::string_view what, int64_t limit) {
    const auto count = static_cast<int64_t>(std::min<uint64_t>(Number<uint64_t>(), INT64_MAX));
    status_.Update(CheckLimit(what, count, limit));
    return status_.ok() ? count : 0;
  }
  std::string Text() {
    std::string text;
    Require(input_.ReadString(&text, static_cast<int>(Count("bytes in a name", kMaxNameBytes))));
    return text;
  }

  void SkipValues(uint32_t type, int64_t count, int depth) {
    Require(type < kGgufValueTypes.size() && depth < kMaxNesting);
    if (!status_.ok()) return;
    if (type != kGgufString && type != kGgufArray)
      return Skip(SizeBytes(kGgufValueTypes[type], count));
    for (int64_t i = 0; i < count && status_.ok(); ++i) {
      const uint32_t inner = type == kGgufArray ? Number<uint32_t>() : 0;
      SkipValues(inner, Count("items in a value", kMaxHeaderBytes), depth + 1);
    }
  }

  void ReadKey() {
    std::string key = Text();
    auto type = Number<uint32_t>();
    if (key == "general.architecture" && type == kGgufString) {
      architecture = Text();
      return;
    }
    Dims shape;
    if (type == kGgufArray) {
      type = Number<uint32_t>();
      shape = {Count("items in a value", kMaxHeaderBytes)};
    }
    const int64_t offset = input_.CurrentPosition();
    SkipValues(type, CountOf(shape), 0);
    Require(input_.CurrentPosition() <= content_.size());
    if (!status_.ok() || type == kGgufString || type == kGgufArray) return;
    const DType own = kGgufValueTypes[type];
    if (shape.empty()) {
      const std::string bytes = content_.ReadText(offset, SizeBytes(own)).value_or("");
      uint64_t bits = 0;
      std::memcpy(&bits, bytes.data(), bytes.size());
      numbers_[key] = Widen(own, bits);
    }
    values.push_back({std::move(key), own, shape, content_.Elements(own, offset)});
  }

  const Content& content_;
  ContentStream stream_;
  google::protobuf::io::CodedInputStream input_{&stream_};
  absl::Status status_;
  std::map<std::string, double> numbers_;
};

// The tensors lie in order. `end` is where the one before has ended.
absl::StatusOr<Tensor> ReadGgufTensor(const Content& content, int64_t data_start,
                                      const GgufEntry& entry, int64_t& end) {
  const GgmlType* type = FindGgmlType(entry.type);
  if (type == nullptr || !type->type) {
    return Invalid("its type ",
                   type != nullptr ? std::string(type->name) : absl::StrCat("number ", entry.type),
                   " is not supported");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(entry.shape));
  if ((entry.shape.empty() ? 1 : entry.shape.back()) % type->block_elements != 0) {
    return Invalid("the rows of ", DimsText(entry.shape), " are not whole blocks of ", type->name);
  }
  const int64_t offset =
      data_start + static_cast<int64_t>(std::min<uint64_t>(entry.offset, kMaxElements));
  if (offset < end) return Invalid("it overlaps the tensor before it");
  if (count > 0 && offset + type->SizeOf(count) > content.size())
    return Truncated(offset + type->SizeOf(count));
  end = offset + type->SizeOf(count);
  return Tensor{"", *type->type, entry.shape, type->Elements(content, offset)};
}

std::string SplitSuffix(int64_t index, int64_t count) {
  return absl::StrFormat("-%05d-of-%05d.gguf", index + 1, count);
}

class GgufReader {
 public:
  absl::StatusOr<TensorFile> Read(const Input& input) {
    GgufHeader header(input.content);
    TENSORCMP_RETURN_IF_ERROR(header.Read());
    const std::string prefix = header.architecture + ".";
    model_ = {header.architecture, header.Whole(prefix + "attention.head_count", 0)};
    model_.key_heads = header.Whole(prefix + "attention.head_count_kv", model_.query_heads);
    AddTensors(input.content, header);
    if (header.Whole("split.count", 1) > 1)
      TENSORCMP_RETURN_IF_ERROR(AddOtherParts(input.path, header));
    for (Tensor& value : header.values) {
      if (!value.name.starts_with(prefix)) continue;
      value.extra = Extra::kSetting;
      out_.tensors.push_back(std::move(value));
    }
    if (!decoded_.empty()) {
      out_.notes.push_back("these tensors are decoded to f32: " +
                           absl::StrJoin(decoded_, ", ", absl::PairFormatter(" x ")));
    }
    return std::move(out_);
  }

 private:
  void AddTensors(const Content& content, const GgufHeader& header) {
    int64_t end = 0;
    for (const GgufEntry& entry : header.entries) {
      const absl::StatusOr<Tensor> read = ReadGgufTensor(content, header.data_start, entry, end);
      Tensor& tensor = out_.tensors.emplace_back(read.value_or(Unreadable("", read.status())));
      tensor.name = entry.name;
      tensor.alias = HuggingFaceAlias(model_, entry.name);
      if (const GgmlType* type = FindGgmlType(entry.type); read.ok() && type->decode != nullptr)
        ++decoded_[type->name];
    }
  }

  absl::Status AddOtherParts(const std::string& path, const GgufHeader& first) {
    const int64_t count = first.Whole("split.count", 1);
    if (first.Whole("split.no", 0) != 0 || !path.ends_with(SplitSuffix(0, count))) {
      return Invalid("it is one of ", count, " parts; name the first, whose name must end in ",
                     SplitSuffix(0, count));
    }
    for (int64_t index = 1; index < count; ++index) {
      const std::string part =
          path.substr(0, path.size() - SplitSuffix(0, count).size()) + SplitSuffix(index, count);
      const absl::StatusOr<Content> content = Content::OfFile(part);
      TENSORCMP_RETURN_IF_ERROR(content.ok() ? absl::OkStatus()
                                             : Invalid(part, ": ", content.status().message()));
      GgufHeader header(*content);
      TENSORCMP_RETURN_IF_ERROR(Within(part, header.Read()));
      if (header.Whole("split.no", 0) != index || header.Whole("split.count", 1) != count) {
        return Invalid(part, " is not part ", index + 1, " of ", count);
      }
      AddTensors(*content, header);
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(out_.tensors), kMaxTensors));
      out_.parts.push_back(part);
    }
    const int64_t found = std::ssize(out_.tensors),
                  wanted = first.Whole("split.tensors.count", found);
    return found == wanted ? absl::OkStatus()
                           : Invalid("its parts have ", found, " tensors in place of ", wanted);
  }

  GgufModel model_;
  std::map<std::string_view, int64_t> decoded_;
  TensorFile out_{.format = "GGUF"};
};

}  // namespace

absl::StatusOr<TensorFile> ReadGguf(const Input& input) { return GgufReader().Read(input); }

}  // namespace tensorcmp
