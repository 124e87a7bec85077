// torch.distributed.checkpoint writes a pickle, .metadata, that locates each chunk of each tensor.
// A chunk is what torch.save writes, and one rank's chunks follow one another in a file.
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/formats/readers.h"
#include "client/formats/torch.h"
#include "client/lib/pieces.h"

namespace tensorcmp {
namespace {

// Returns a value of the form kNone if the object has no such attribute.
const PickleValue& AttributeOf(const PickleValue& object, std::string_view name) {
  const PickleValue& state = object[PickleValue::kState];
  size_t i = 0;
  while (i < state.items.size() && state[i].text != name) i += 2;
  return state[i + 1];
}

absl::StatusOr<TensorFile> ReadChunkFile(const Input& chunk) {
  absl::StatusOr<TensorFile> file = ReadZip(chunk);
  return file.ok() ? std::move(file) : Within(chunk.path, file.status());
}

absl::StatusOr<Tensor> ReadChunk(const Input& chunk, const Dims& shape, std::optional<DType> type) {
  TENSORCMP_ASSIGN_OR_RETURN(TensorFile file, ReadChunkFile(chunk));
  if (file.tensors.size() != 1) return Invalid(chunk.path, ": a chunk is not one tensor");
  Tensor& tensor = file.tensors[0];
  TENSORCMP_RETURN_IF_ERROR(Within(chunk.path, tensor.fault));
  if (tensor.shape == shape && tensor.type == type.value_or(tensor.type) &&
      tensor.quantization == nullptr)
    return std::move(tensor);
  return Invalid(chunk.path, ": a chunk is ", Info(tensor.type).name, " ", DimsText(tensor.shape),
                 ", which .metadata does not describe");
}

// The default writer names a file __RANK_NUMBER.distcp.
std::string HolderName(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const std::vector<std::string_view> words = absl::StrSplit(name, '_');
  return name.starts_with("__") && words.size() == 4
             ? absl::StrCat("rank ", words[2], " (", name, ")")
             : name;
}

class CheckpointReader {
 public:
  explicit CheckpointReader(const std::string& path)
      : folder_(std::filesystem::path(path).parent_path()) {}

  absl::StatusOr<TensorFile> Read(const PickleValue& metadata) {
    const PickleValue &items = AttributeOf(metadata, "state_dict_metadata"),
                      &places = AttributeOf(metadata, "storage_data");
    if (items.form != PickleValue::Form::kDict || places.form != PickleValue::Form::kDict) {
      return Invalid("it is no checkpoint's .metadata, or its writer has not finished");
    }
    for (size_t i = 0; i < places.items.size(); i += 2) {
      const absl::StatusOr<Dims> offset = TorchSizes(AttributeOf(places[i], "offset"));
      places_[{AttributeOf(places[i], "fqn").text, offset.value_or(Dims())}] = places.At(i + 1);
    }
    for (size_t i = 0; i < items.items.size(); i += 2) {
      TENSORCMP_RETURN_IF_ERROR(
          CheckLimit("bytes in a name", std::ssize(items[i].text), kMaxNameBytes));
      const std::string name(items[i].text);
      const bool is_tensor = items[i + 1].FullName().ends_with(".TensorStorageMetadata");
      const absl::Status status = is_tensor ? AddTensor(name, items[i + 1]) : AddObject(name);
      if (!status.ok()) out_.tensors.push_back(Unreadable(name, status));
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(out_.tensors), kMaxTensors));
    }
    return std::move(out_);
  }

 private:
  // Each place serves once, so that a short pickle cannot ask for much work.
  absl::StatusOr<Input> Locate(std::string_view name, const Dims& offset) {
    const auto found = places_.extract({name, offset});
    if (!found) return Invalid("no file holds its chunk at ", DimsText(offset));
    const PickleValue& place = *found.mapped();
    if (!AttributeOf(place, "transform_descriptors").items.empty()) {
      return Invalid("it was saved with an extension, such as compression, which is not supported");
    }
    const std::string file_name(AttributeOf(place, "relative_path").text.substr(0, kMaxNameBytes));
    if (file_name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      return Invalid("its file ", Quoted(file_name), " is outside the checkpoint's folder");
    }
    const std::string path = folder_ / file_name;
    if (!files_.contains(path) && files_.emplace(path, Content::OfFile(path)).first->second.ok())
      out_.parts.push_back(path);
    const absl::StatusOr<Content>& file = files_.at(path);
    TENSORCMP_RETURN_IF_ERROR(Within(path, file.status()));
    const int64_t start = AttributeOf(place, "offset").integer,
                  size = AttributeOf(place, "length").integer;
    if (start < 0 || size < 0 || size > file->size() - start)
      return Invalid(path, ": it is truncated");
    return Input{path, file->Part(start, size)};
  }

  // Only the first chunk is opened now, for its type, and none stays open.
  absl::Status AddTensor(const std::string& name, const PickleValue& description) {
    TENSORCMP_ASSIGN_OR_RETURN(const Dims whole, TorchSizes(AttributeOf(description, "size")));
    std::vector<TensorPiece> pieces;
    std::optional<DType> type;
    for (const PickleValue* chunk : AttributeOf(description, "chunks").items) {
      TENSORCMP_ASSIGN_OR_RETURN(Dims offset, TorchSizes(AttributeOf(*chunk, "offsets")));
      TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, TorchSizes(AttributeOf(*chunk, "sizes")));
      TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
      if (count == 0 && (CountOf(whole) > 0 || !pieces.empty())) continue;
      TENSORCMP_ASSIGN_OR_RETURN(const Input input, Locate(name, offset));
      if (!type) {
        TENSORCMP_ASSIGN_OR_RETURN(const Tensor first, ReadChunk(input, shape, type));
        type = first.type;
      }
      const auto open = [input, shape, type]() -> absl::StatusOr<SharedSource> {
        TENSORCMP_ASSIGN_OR_RETURN(const Tensor tensor, ReadChunk(input, shape, type));
        return tensor.source;
      };
      pieces.push_back(
          {{HolderName(input.path), *type, shape, MakeLazySource(count, open)}, std::move(offset)});
    }
    TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor, Join(std::move(pieces), whole));
    tensor.name = name, tensor.shape = whole, tensor.origin = 0;
    out_.tensors.push_back(std::move(tensor));
    return absl::OkStatus();
  }

  absl::Status AddObject(const std::string& name) {
    TENSORCMP_ASSIGN_OR_RETURN(const Input input, Locate(name, {}));
    TENSORCMP_ASSIGN_OR_RETURN(TensorFile file, ReadChunkFile(input));
    for (Tensor& tensor : file.tensors) {
      tensor.name = tensor.name.empty() ? name : absl::StrCat(name, ".", tensor.name);
      out_.tensors.push_back(std::move(tensor));
    }
    return absl::OkStatus();
  }

  const std::filesystem::path folder_;
  std::map<std::pair<std::string_view, Dims>, const PickleValue*> places_;
  std::map<std::string, absl::StatusOr<Content>> files_;
  TensorFile out_{.format = std::string(kCheckpointFormat)};
};

}  // namespace

bool LooksLikeCheckpoint(std::string_view start) {
  return start.starts_with('\x80') && absl::StrContains(start, "torch.distributed");
}

absl::StatusOr<TensorFile> ReadCheckpoint(const Input& input) {
  TENSORCMP_RETURN_IF_ERROR(
      CheckLimit("bytes in its pickle", input.content.size(), kMaxHeaderBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string bytes,
                             input.content.ReadText(0, input.content.size()));
  Pickle pickle;
  std::string_view rest = bytes;
  TENSORCMP_ASSIGN_OR_RETURN(const PickleValue* metadata, pickle.Read(rest));
  return CheckpointReader(input.path).Read(*metadata);
}

}  // namespace tensorcmp
