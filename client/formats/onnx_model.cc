// Finds every number in an ONNX model: its initializers, its constants and its nodes' attributes.
#include <bit>
#include <climits>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "client/formats/onnx.h"
#include "core/wire/wire_format.h"

namespace tensorcmp {
namespace {

// Holds a field's number or, if it has a length, where its bytes are in the file.
struct ProtoField {
  int id;
  WireType form;
  uint64_t number = 0;
  int64_t offset = 0, size = 0;

  bool IsMessage(int wanted) const { return id == wanted && form == WireType::kLength; }
};

class OnnxModelReader {
 public:
  explicit OnnxModelReader(const Input& input) : input_(input) {}

  absl::StatusOr<TensorFile> Read() {
    constexpr int kGraph = 7, kFunctions = 25;
    int graphs = 0, functions = 0;
    TENSORCMP_RETURN_IF_ERROR(ForEachField(0, input_.content.size(), [&](const ProtoField& field) {
      if (field.IsMessage(kFunctions))
        return ReadFunction(field, absl::StrCat("FUNCTIONS.", functions++, "/"));
      graphs += field.IsMessage(kGraph) ? 1 : 0;
      return field.IsMessage(kGraph) ? ReadGraph(field, "", 0) : absl::OkStatus();
    }));
    if (graphs != 1) return Invalid("it is no ONNX model, as it has ", graphs, " graphs");
    if (!attributes_->empty()) {
      TENSORCMP_ASSIGN_OR_RETURN(
          Tensor all,
          ViewHostTensor(
              {DType::kF64, {std::ssize(*attributes_)}, attributes_->data(), {}, attributes_}));
      all.name = "ATTRIBUTES", all.extra = Extra::kSetting;
      out_.tensors.push_back(std::move(all));
    }
    return std::move(out_);
  }

 private:
  using Visit = std::function<absl::Status(const ProtoField&)>;
  using Coded = google::protobuf::io::CodedInputStream;

  static absl::Status Damaged(int64_t at) {
    return Invalid("it is no ONNX model, or is truncated or damaged near byte ", at);
  }

  static bool ReadNumber(Coded& coded, ProtoField& field) {
    if (field.form == WireType::kVarint) return coded.ReadVarint64(&field.number);
    if (field.form != WireType::kFixed32) return SkipValue(coded, field.form);
    uint32_t word = 0;
    const bool is_read = coded.ReadLittleEndian32(&word);
    field.number = word;
    return is_read;
  }

  // With `packed`, the bytes are a list of numbers of that form.
  absl::Status ForEachField(int64_t offset, int64_t size, const Visit& visit,
                            const ProtoField* packed = nullptr) const {
    ContentStream stream(input_.content.Part(offset, size));
    Coded coded(&stream);
    while (coded.CurrentPosition() < size) {
      const uint32_t tag = packed != nullptr ? 0 : coded.ReadTag();
      ProtoField field =
          packed != nullptr ? *packed : ProtoField{FieldNumberOf(tag), WireTypeOf(tag)};
      int length = 0;
      const bool is_read = field.form == WireType::kLength ? coded.ReadVarintSizeAsInt(&length)
                                                           : ReadNumber(coded, field);
      field.offset = offset + coded.CurrentPosition(), field.size = length;
      const bool is_whole =
          is_read && field.id > 0 && field.offset + length <= offset + size && coded.Skip(length);
      TENSORCMP_RETURN_IF_ERROR(stream.status());
      TENSORCMP_RETURN_IF_ERROR(is_whole ? visit(field) : Damaged(field.offset));
    }
    return absl::OkStatus();
  }

  // Returns the text in a message's first field of this number, or "".
  absl::StatusOr<std::string> TextIn(const ProtoField& message, int id) const {
    std::optional<ProtoField> found;
    TENSORCMP_RETURN_IF_ERROR(
        ForEachField(message.offset, message.size, [&](const ProtoField& field) {
          if (!found && field.IsMessage(id)) found = field;
          return absl::OkStatus();
        }));
    if (!found) return "";
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", found->size, kMaxNameBytes));
    return input_.content.ReadText(found->offset, found->size);
  }

  absl::Status ReadGraph(const ProtoField& graph, const std::string& prefix, int depth) {
    constexpr int kNode = 1, kInitializer = 5, kSparseInitializer = 15;
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of graphs", depth, kMaxNesting));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", std::ssize(prefix), kMaxNameBytes));
    return ForEachField(graph.offset, graph.size, [&](const ProtoField& field) {
      if (field.IsMessage(kNode)) return ReadNode(field, prefix, depth);
      if (field.IsMessage(kSparseInitializer)) return AddSparse(prefix);
      if (!field.IsMessage(kInitializer)) return absl::OkStatus();
      Tensor tensor = TensorIn(field);
      tensor.name.insert(0, prefix);
      return Add(std::move(tensor));
    });
  }

  absl::Status ReadFunction(const ProtoField& function, const std::string& prefix) {
    constexpr int kNode = 7;
    return ForEachField(function.offset, function.size, [&](const ProtoField& field) {
      return field.IsMessage(kNode) ? ReadNode(field, prefix, 1) : absl::OkStatus();
    });
  }

  // What a node holds is named after its first output.
  absl::Status ReadNode(const ProtoField& node, const std::string& prefix, int depth) {
    constexpr int kOutput = 2, kAttribute = 5, kName = 1;
    TENSORCMP_ASSIGN_OR_RETURN(const std::string output, TextIn(node, kOutput));
    return ForEachField(node.offset, node.size, [&](const ProtoField& field) -> absl::Status {
      if (!field.IsMessage(kAttribute)) return absl::OkStatus();
      TENSORCMP_ASSIGN_OR_RETURN(const std::string name, TextIn(field, kName));
      return ReadAttribute(field, prefix + output + (name == "value" ? "" : "/" + name), depth);
    });
  }

  absl::Status ReadAttribute(const ProtoField& attribute, const std::string& name, int depth) {
    enum : uint8_t {
      kFloat = 2,
      kInt = 3,
      kTensor = 5,
      kGraph = 6,
      kFloats = 7,
      kInts = 8,
      kTensors = 10,
      kGraphs = 11,
      kSparse = 22,
      kSparses = 23
    };
    const Visit add_number = [&](const ProtoField& field) {
      const bool is_float = field.form == WireType::kFixed32;
      attributes_->push_back(is_float ? std::bit_cast<float>(static_cast<uint32_t>(field.number))
                                      : static_cast<double>(static_cast<int64_t>(field.number)));
      return CheckLimit("numbers in attributes", std::ssize(*attributes_), kMaxPickleSteps);
    };
    int count = 0;
    return ForEachField(attribute.offset, attribute.size, [&](const ProtoField& field) {
      const bool is_float = field.id == kFloat || field.id == kFloats;
      if (is_float || field.id == kInt || field.id == kInts) {
        const ProtoField packed{field.id, is_float ? WireType::kFixed32 : WireType::kVarint};
        return field.form == WireType::kLength
                   ? ForEachField(field.offset, field.size, add_number, &packed)
                   : add_number(field);
      }
      const std::string own =
          field.id == kTensors || field.id == kGraphs ? absl::StrCat(name, ".", count++) : name;
      if (field.IsMessage(kGraph) || field.IsMessage(kGraphs))
        return ReadGraph(field, own + "/", depth + 1);
      if (field.IsMessage(kSparse) || field.IsMessage(kSparses)) return AddSparse(name + "/");
      if (!field.IsMessage(kTensor) && !field.IsMessage(kTensors)) return absl::OkStatus();
      Tensor tensor = TensorIn(field);
      tensor.name = own, tensor.extra = Extra::kSetting;
      return Add(std::move(tensor));
    });
  }

  absl::Status Add(Tensor tensor) {
    out_.tensors.push_back(std::move(tensor));
    return CheckLimit("tensors", std::ssize(out_.tensors), kMaxTensors);
  }
  absl::Status AddSparse(const std::string& prefix) {
    return Add(Unreadable(absl::StrCat(prefix, "SPARSE.", sparse_count_++),
                          Invalid("it is sparse, which is not supported")));
  }

  Tensor TensorIn(const ProtoField& field) {
    const auto open = [&](std::span<const std::pair<int, int>> entries) -> absl::StatusOr<Content> {
      std::map<std::string, std::string> values;
      for (const auto& [offset, size] : entries) {
        const ProtoField entry{.offset = field.offset + offset, .size = size};
        TENSORCMP_ASSIGN_OR_RETURN(const std::string key, TextIn(entry, 1));
        TENSORCMP_ASSIGN_OR_RETURN(values[key], TextIn(entry, 2));
      }
      return OpenExternal(values);
    };
    return ReadOnnxTensor({input_.path, input_.content.Part(field.offset, field.size)}, open);
  }

  absl::StatusOr<Content> OpenExternal(std::map<std::string, std::string>& values) {
    const std::string& location = values["location"];
    if (!files_.contains(location)) files_.emplace(location, OpenBeside(location));
    TENSORCMP_ASSIGN_OR_RETURN(const Content file, files_.at(location));
    const auto read = [&](const char* key, int64_t& number) {
      return !values.contains(key) ||
             (absl::SimpleAtoi(values[key], &number) && number >= 0 && number <= file.size());
    };
    int64_t offset = 0;
    const bool has_offset = read("offset", offset);
    if (int64_t size = has_offset ? file.size() - offset : 0;
        has_offset && read("length", size) && offset + size <= file.size()) {
      return file.Part(offset, size);
    }
    return Invalid("its offset and length do not lie in ", Quoted(location),
                   ", which may be truncated");
  }

  // Reports quote values, so a model must not lead to other files. In a hub's cache, both the model
  // and its data are links into one other folder.
  absl::StatusOr<Content> OpenBeside(const std::string& location) {
    namespace fs = std::filesystem;
    const fs::path folder = fs::path(input_.path).parent_path(), path = folder / location;
    const auto real = [](const fs::path& own) {
      std::error_code ignored;
      return fs::weakly_canonical(fs::absolute(own, ignored), ignored);
    };
    const auto is_in = [&](const fs::path& outer) {
      const fs::path rest = real(path).lexically_relative(outer);
      return !rest.empty() && *rest.begin() != "..";
    };
    std::error_code ignored;
    if (absl::StrContains(location, '\0') ||
        !(is_in(real(folder / ".")) || is_in(fs::canonical(input_.path, ignored).parent_path()))) {
      return Invalid("its external data ", Quoted(location), " is outside the model's folder");
    }
    const absl::StatusOr<Content> content = Content::OfFile(path);
    if (content.ok()) out_.parts.push_back(path);
    return content.ok()
               ? content
               : Invalid("its external data ", Quoted(location), ": ", content.status().message());
  }

  const Input& input_;
  std::map<std::string, absl::StatusOr<Content>> files_;
  const std::shared_ptr<std::vector<double>> attributes_ = std::make_shared<std::vector<double>>();
  int64_t sparse_count_ = 0;
  TensorFile out_{.format = "ONNX model"};
};

}  // namespace

absl::StatusOr<TensorFile> ReadOnnxModel(const Input& input) {
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a protobuf", input.content.size(), INT_MAX - 1));
  return OnnxModelReader(input).Read();
}

}  // namespace tensorcmp
