#include "client/formats/manifest.h"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/text.h"
#include "client/formats/readers.h"
#include "client/lib/contents.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;
using OrderedJson = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr char kVersionKey[] = "tensorcmpManifest";
// These are in the order of Extra and of EmptyCells.
constexpr std::array<std::string_view, 3> kExtraNames = {"", "opaque", "setting"};
constexpr std::array<std::string_view, 3> kEmptyCellNames = {"", "nan", "skip"};

class FailingSource final : public Source {
 public:
  explicit FailingSource(absl::Status cause) : cause_(std::move(cause)) {}
  absl::StatusOr<Bytes> Read(int64_t /*first*/, int64_t /*count*/) const override { return cause_; }

 private:
  absl::Status cause_;
};

fs::path FolderOf(const std::string& path) {
  return fs::weakly_canonical(fs::absolute(path)).parent_path();
}

absl::Status CheckKeys(const OrderedJson& object, std::initializer_list<std::string_view> known) {
  if (!object.is_object()) return Invalid("an object is expected, not ", object.type_name());
  for (const auto& item : object.items()) {
    if (std::ranges::count(known, item.key()) == 0)
      return Invalid("the key ", Quoted(item.key()), " is unknown");
  }
  return absl::OkStatus();
}

absl::StatusOr<Dims> DimsOf(const OrderedJson& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &OrderedJson::is_number_integer)) {
    return Invalid("a shape must be a list of whole numbers");
  }
  Dims dims = list.get<Dims>();
  TENSORCMP_RETURN_IF_ERROR(ElementCount(dims).status());
  return dims;
}

template <class Enum>
absl::StatusOr<Enum> ChoiceOf(const OrderedJson& object, const char* key,
                              std::span<const std::string_view> names) {
  const std::string name = object.value(key, "");
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return Invalid(key, " cannot be ", Quoted(name));
  return static_cast<Enum>(found - names.begin());
}

OrderedJson HintsJson(const FileHints& hints) {
  OrderedJson json = OrderedJson::object();
  if (hints.type) json["dtype"] = Info(*hints.type).name;
  if (hints.shape) json["shape"] = *hints.shape;
  if (hints.skip_lines) json["skipLines"] = *hints.skip_lines;
  if (hints.decimal_comma) json["decimalComma"] = true;
  if (hints.empty_cells != EmptyCells::kUnstated) {
    json["emptyCells"] = kEmptyCellNames[static_cast<size_t>(hints.empty_cells)];
  }
  return json;
}

absl::StatusOr<FileHints> HintsOf(const OrderedJson& json) {
  TENSORCMP_RETURN_IF_ERROR(
      CheckKeys(json, {"dtype", "shape", "skipLines", "decimalComma", "emptyCells"}));
  FileHints hints{.decimal_comma = json.value("decimalComma", false)};
  if (json.contains("dtype")) {
    TENSORCMP_ASSIGN_OR_RETURN(hints.type, ParseType(json["dtype"].get<std::string>()));
  }
  if (json.contains("shape")) {
    TENSORCMP_ASSIGN_OR_RETURN(hints.shape, DimsOf(json["shape"]));
  }
  if (json.contains("skipLines")) hints.skip_lines = json["skipLines"].get<int32_t>();
  TENSORCMP_ASSIGN_OR_RETURN(hints.empty_cells,
                             ChoiceOf<EmptyCells>(json, "emptyCells", kEmptyCellNames));
  return hints;
}

absl::Status AddElements(const Tensor& tensor, OrderedJson& json) {
  if (tensor.extra != Extra::kOpaque) TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  json["dtype"] = Info(tensor.type).name;
  json["shape"] = tensor.shape;
  TENSORCMP_ASSIGN_OR_RETURN(json["sha256"], Sha256Of(tensor));
  return absl::OkStatus();
}

absl::StatusOr<OrderedJson> TensorJson(const Tensor& tensor) {
  OrderedJson json = {{"name", tensor.name}};
  TENSORCMP_RETURN_IF_ERROR(AddElements(tensor, json));
  if (tensor.is_extra()) json["kind"] = kExtraNames[static_cast<size_t>(tensor.extra)];
  // Of the formats, only PyTorch's has scales of its own, and those need no more than this.
  if (const Quantization* q = tensor.quantization.get()) {
    TENSORCMP_RETURN_IF_ERROR(AddElements(q->scale, json["scale"]));
    if (q->zero_point) TENSORCMP_RETURN_IF_ERROR(AddElements(*q->zero_point, json["zeroPoint"]));
    if (q->blocks.axis) json["axis"] = *q->blocks.axis;
  }
  return json;
}

// Makes the tensors of one entry. Each reads the file's tensor of its name, and checks its hash.
class EntryReader {
 public:
  explicit EntryReader(ManifestEntry& entry) : path_(std::make_shared<std::string>(entry.path)) {
    absl::StatusOr<TensorFile> file = OpenTensorFile(entry.path, entry.hints);
    absence_ = std::make_shared<FailingSource>(absl::NotFoundError(
        absl::StrCat("the manifest's file is not at hand: ", file.status().message())));
    if (!file.ok()) return;
    absence_ = std::make_shared<FailingSource>(Misfit(*path_, "it lacks the tensor"));
    entry.file.parts = std::move(file->parts);
    if (!file->is_folder()) entry.file.parts.push_back(entry.path);
    for (Tensor& tensor : file->tensors) at_hand_.emplace(tensor.name, std::move(tensor));
  }

  absl::StatusOr<Tensor> Read(const OrderedJson& json) const {
    TENSORCMP_RETURN_IF_ERROR(CheckKeys(
        json, {"name", "dtype", "shape", "sha256", "kind", "scale", "zeroPoint", "axis"}));
    const auto name = json.at("name").get<std::string>();
    const auto found = at_hand_.find(name);
    const Tensor* own = found == at_hand_.end() ? nullptr : &found->second;
    TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor, ReadElements(json, own));
    tensor.name = name;
    TENSORCMP_ASSIGN_OR_RETURN(tensor.extra, ChoiceOf<Extra>(json, "kind", kExtraNames));
    if (tensor.extra == Extra::kOpaque) tensor.fault = Invalid(*path_, ": it holds no numbers");
    if (!json.contains("scale")) return tensor;
    const Quantization* scales = own != nullptr ? own->quantization.get() : nullptr;
    Quantization q;
    TENSORCMP_ASSIGN_OR_RETURN(q.scale,
                               ReadElements(json["scale"], scales ? &scales->scale : nullptr));
    if (json.contains("zeroPoint")) {
      const Tensor* zero = scales != nullptr && scales->zero_point ? &*scales->zero_point : nullptr;
      TENSORCMP_ASSIGN_OR_RETURN(q.zero_point, ReadElements(json["zeroPoint"], zero));
    }
    if (json.contains("axis")) q.blocks.axis = json["axis"].get<int>();
    tensor.quantization = std::make_shared<Quantization>(std::move(q));
    return tensor;
  }

 private:
  static absl::Status Misfit(const std::string& path, std::string_view how) {
    return absl::DataLossError(absl::StrCat(path, " no longer fits its manifest: ", how,
                                            "; restore it, or run tensorcmp manifest again"));
  }

  absl::StatusOr<Tensor> ReadElements(const OrderedJson& json, const Tensor* own) const {
    Tensor tensor;
    TENSORCMP_ASSIGN_OR_RETURN(tensor.type, ParseType(json.at("dtype").get<std::string>()));
    TENSORCMP_ASSIGN_OR_RETURN(tensor.shape, DimsOf(json.at("shape")));
    auto sha256 = json.at("sha256").get<std::string>();
    TENSORCMP_RETURN_IF_ERROR(CheckSha256(sha256));
    SharedSource source = absence_;
    if (own != nullptr && own->source == nullptr) {
      source = std::make_shared<FailingSource>(Misfit(*path_, own->fault.message()));
    } else if (own != nullptr && (own->type != tensor.type || own->shape != tensor.shape)) {
      source = std::make_shared<FailingSource>(Misfit(
          *path_, absl::StrCat("the tensor is ", Info(own->type).name, " ", DimsText(own->shape))));
    } else if (own != nullptr) {
      source = own->source, tensor.origin = own->origin;
    }
    tensor.source =
        MakeHashedSource(source, tensor.type, tensor.size_bytes(), std::move(sha256),
                         [path = path_] { return Misfit(*path, "the tensor has other bytes"); });
    return tensor;
  }

  std::shared_ptr<const std::string> path_;
  SharedSource absence_;  // It serves the tensors that are not at hand.
  std::unordered_map<std::string, Tensor> at_hand_;
};

absl::StatusOr<Manifest> ManifestOf(const OrderedJson& json, const fs::path& folder) {
  if (!json.is_object() || !json.contains(kVersionKey))
    return Invalid("it has no ", kVersionKey, ", so it is no manifest");
  if (json[kVersionKey] != kManifestVersion) {
    return Invalid("its version is not ", kManifestVersion,
                   ", which this tensorcmp reads; use a newer one");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckKeys(json, {kVersionKey, "files"}));
  Manifest manifest;
  int64_t count = 0;
  std::unordered_set<std::string> paths;
  for (const OrderedJson& file : json.at("files")) {
    TENSORCMP_RETURN_IF_ERROR(CheckKeys(file, {"path", "format", "hints", "tensors"}));
    const auto path = file.at("path").get<std::string>();
    ManifestEntry& entry = manifest.emplace_back((folder / path).lexically_normal());
    if (IsManifest(path) || absl::StrContains(path, '\0') || !paths.insert(entry.path).second) {
      return Invalid("the path ", Quoted(path), " is repeated, or is no file of tensors");
    }
    entry.file.format = file.value("format", "");
    TENSORCMP_ASSIGN_OR_RETURN(entry.hints, HintsOf(file.value("hints", OrderedJson::object())));
    const EntryReader reader(entry);
    for (const OrderedJson& tensor : file.at("tensors")) {
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", ++count, kMaxTensors));
      absl::StatusOr<Tensor> read = reader.Read(tensor);
      if (!read.ok()) return Within(absl::StrCat("tensor ", count), read.status());
      entry.file.tensors.push_back(*std::move(read));
    }
  }
  return manifest;
}

// Every tensor has a line of its own, so that a change shows in a repository's history.
absl::StatusOr<std::string> EntryText(const ManifestEntry& entry, const fs::path& folder) {
  std::vector<std::string> lines;
  for (const Tensor& tensor : entry.file.tensors) {
    const absl::StatusOr<OrderedJson> json = TensorJson(tensor);
    if (!json.ok()) return Within("tensor " + Quoted(tensor.name), json.status());
    lines.push_back("  " + json->dump());
  }
  // A link keeps its own name, which may be all that tells the format.
  const fs::path whole = fs::absolute(entry.path);
  const fs::path real = whole.has_filename() && !fs::is_directory(whole)
                            ? fs::weakly_canonical(whole.parent_path()) / whole.filename()
                            : fs::weakly_canonical(whole);
  OrderedJson head = {{"path", real.lexically_relative(folder).native()},
                      {"format", entry.file.format}};
  if (const OrderedJson hints = HintsJson(entry.hints); !hints.empty()) head["hints"] = hints;
  std::string text = head.dump();
  text.pop_back();
  return absl::StrCat(" ", text, ",\"tensors\":[\n", absl::StrJoin(lines, ",\n"), "\n ]}");
}

}  // namespace

bool IsManifest(std::string_view path) {
  return absl::EndsWithIgnoreCase(path, kManifestExtension);
}

absl::StatusOr<Manifest> MakeManifest(std::span<const std::string> paths, const FileHints& hints) {
  Manifest manifest;
  std::unordered_map<std::string, std::string_view> holders;
  for (const std::string& path : paths) {
    if (IsManifest(path))
      return Invalid(path, ": it is a manifest itself; name the files of tensors");
    TENSORCMP_ASSIGN_OR_RETURN(TensorFile file, OpenTensorFile(path, hints));
    if (file.tensors.empty()) return Invalid(path, ": it holds no tensors");
    for (const Tensor& tensor : file.tensors) {
      const auto [holder, is_new] = holders.emplace(tensor.name, path);
      if (is_new) continue;
      return Invalid(path, ": ", holder->second, " has a tensor named ", Quoted(tensor.name),
                     " too; name their folder, which puts the files' names first");
    }
    TENSORCMP_RETURN_IF_ERROR(
        Within(path, CheckLimit("tensors", std::ssize(holders), kMaxTensors)));
    manifest.push_back({path, hints, std::move(file)});
  }
  return manifest;
}

absl::StatusOr<Manifest> ReadManifest(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a manifest", content.size(), kMaxManifestBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, content.ReadText(0, content.size()));
  if (absl::StrContains(text, '\0')) {
    return Invalid("it has zero bytes, so it is binary or UTF-16; a manifest is JSON in UTF-8");
  }
  // A key is looked for among those before it, so their number is bounded with the nesting.
  constexpr int kMaxDepth = 8, kMaxKeys = 16;
  std::array<std::vector<std::string>, kMaxDepth + 2> keys;
  const auto check = [&](int depth, OrderedJson::parse_event_t event, const OrderedJson& value) {
    if (depth > kMaxDepth) throw std::invalid_argument("it is nested too deeply");
    if (event == OrderedJson::parse_event_t::object_start) keys[depth + 1].clear();
    if (event != OrderedJson::parse_event_t::key) return true;
    const auto key = value.get<std::string>();
    if (keys[depth].size() == kMaxKeys) throw std::invalid_argument("an object has too many keys");
    if (std::ranges::count(keys[depth], key) > 0)
      throw std::invalid_argument("it repeats the key " + Quoted(key));
    keys[depth].push_back(key);
    return true;
  };
  try {
    return ManifestOf(OrderedJson::parse(text, check), FolderOf(path));
  } catch (const std::exception& error) {
    return Invalid("it is no manifest: ", error.what());
  }
}

absl::StatusOr<std::string> ManifestText(const Manifest& manifest, const std::string& path) {
  std::vector<std::string> entries;
  for (const ManifestEntry& entry : manifest) {
    try {
      TENSORCMP_ASSIGN_OR_RETURN(entries.emplace_back(), EntryText(entry, FolderOf(path)));
    } catch (const OrderedJson::type_error&) {
      return Invalid(entry.path, ": a manifest cannot hold a name or path that is not UTF-8");
    }
  }
  std::string text = absl::StrCat("{\"", kVersionKey, "\":", kManifestVersion, ",\"files\":[\n",
                                  absl::StrJoin(entries, ",\n"), "\n]}\n");
  TENSORCMP_RETURN_IF_ERROR(
      Within(path, CheckLimit("bytes in a manifest", std::ssize(text), kMaxManifestBytes)));
  return text;
}

absl::StatusOr<TensorFile> OpenManifest(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(path));
  const bool is_folder = manifest.size() == 1 && manifest[0].file.is_folder();
  TensorFile all{.format = is_folder ? "manifest of a folder" : "manifest"};
  for (ManifestEntry& entry : manifest) {
    MergeFileInfo(entry.file, all);
    std::ranges::move(entry.file.tensors, std::back_inserter(all.tensors));
  }
  return all;
}

}  // namespace tensorcmp
