// What torch.save writes: a pickle of containers, and the bytes of each storage. They are members
// of a zip archive, or in the format of before PyTorch 1.6 follow each other.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "client/formats/readers.h"
#include "client/formats/torch_tensor.h"
#include "core/sources/file.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

using Form = PickleValue::Form;

constexpr std::string_view kPickleName = "/data.pkl";
// A pickled number, after the protocol and perhaps a frame.
constexpr std::string_view kOldMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

// Finds every tensor, and names it by its dotted path.
class Walker {
 public:
  explicit Walker(const TorchStorages& storages) : storages_(storages) {}

  absl::StatusOr<TensorFile> Run(const PickleValue& root) {
    TENSORCMP_RETURN_IF_ERROR(Visit(root, ""));
    TensorFile out{.format = "PyTorch"};
    for (auto& [path, value] : found_) {
      const absl::StatusOr<Tensor> tensor = ReadTorchTensor(*value, storages_);
      out.tensors.push_back(tensor.value_or(Unreadable("", tensor.status())));
      out.tensors.back().name = std::move(path);
    }
    if (skipped_count_ > 0) {
      out.notes.push_back("skipped what is no tensor: " + QuotedList(skipped_, skipped_count_));
    }
    return out;
  }

 private:
  // A value with no tensor inside is noted as one, however much it holds.
  absl::Status Visit(const PickleValue& value, const std::string& path) {
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("values, counting repeats", ++visits_, kMaxPickleSteps));
    if (std::ranges::count(ancestors_, &value) > 0) return absl::OkStatus();
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of nesting", std::ssize(ancestors_), kMaxNesting));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", std::ssize(path), kMaxNameBytes));
    path_bytes_ += std::ssize(path);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in all its names", path_bytes_, kMaxPathBytes));
    if (IsTorchTensor(value)) {
      found_.emplace_back(path, &value);
      return CheckLimit("tensors", std::ssize(found_), kMaxTensors);
    }
    const size_t tensors = found_.size(), skipped = skipped_count_;
    ancestors_.push_back(&value);
    TENSORCMP_RETURN_IF_ERROR(VisitInside(value, path));
    ancestors_.pop_back();
    if (found_.size() > tensors) return absl::OkStatus();
    const bool is_empty =
        value.form == Form::kNone || (skipped_count_ == skipped && IsContainer(value));
    ForgetSkippedAfter(skipped);
    if (!is_empty && skipped_count_++ < kNoted) skipped_.push_back(path);
    return absl::OkStatus();
  }

  static bool IsContainer(const PickleValue& value) {
    return value.form == Form::kSequence || value.form == Form::kDict ||
           value.FullName() == "collections.OrderedDict";
  }

  absl::Status VisitInside(const PickleValue& value, const std::string& path) {
    const auto below = [&](std::string_view key) {
      return absl::StrCat(path, path.empty() ? "" : ".", key.substr(0, kMaxNameBytes + 1));
    };
    for (size_t i = 0; value.form == Form::kSequence && i < value.items.size(); ++i) {
      TENSORCMP_RETURN_IF_ERROR(Visit(value[i], below(absl::StrCat(i))));
    }
    for (size_t i = 0; value.form == Form::kDict && i < value.items.size(); i += 2) {
      // A whole module's tensors then have the names of its state_dict.
      const std::string_view key = value[i].text;
      const bool is_module_part = key == "_parameters" || key == "_buffers" || key == "_modules";
      TENSORCMP_RETURN_IF_ERROR(
          Visit(value[i + 1], is_module_part ? path : below(KeyText(value[i], i / 2))));
    }
    return value.form == Form::kObject ? VisitObject(value, path) : absl::OkStatus();
  }

  absl::Status VisitObject(const PickleValue& object, const std::string& path) {
    using enum PickleValue::ObjectPart;
    const PickleValue& arguments = object[kArguments];
    const size_t first = found_.size();
    for (const auto part : {kMapped, kListed}) {
      TENSORCMP_RETURN_IF_ERROR(VisitInside(object[part], path));
    }
    if (object.FullName() == "collections.OrderedDict") {  // Python 2's is a list of pairs.
      PickleValue dict{Form::kDict};
      for (const PickleValue* item : arguments[0].items) {
        if (item == nullptr || item->form != Form::kSequence || item->items.size() != 2) continue;
        dict.items.insert(dict.items.end(), item->items.begin(), item->items.end());
      }
      visits_ += std::ssize(arguments[0].items);
      TENSORCMP_RETURN_IF_ERROR(VisitInside(dict, path));
    } else if (found_.size() == first) {
      TENSORCMP_RETURN_IF_ERROR(Visit(arguments, path));
    }
    const bool is_dict = IsContainer(object) || object[kMapped].form != Form::kNone;
    return is_dict ? VisitAttributes(object[kState], path, first) : Visit(object[kState], path);
  }

  // A subclass of dict may repeat its items as attributes, and a state_dict has its versions there.
  // Only tensors count, and only those that are not among the ones found from `first` on.
  absl::Status VisitAttributes(const PickleValue& state, const std::string& path, size_t first) {
    const size_t items_end = found_.size(), skipped = skipped_count_;
    TENSORCMP_RETURN_IF_ERROR(Visit(state, path));
    ForgetSkippedAfter(skipped);
    if (found_.size() == items_end) return absl::OkStatus();
    std::unordered_set<const PickleValue*> items;
    for (size_t i = first; i < items_end; ++i) items.insert(found_[i].second);
    const auto is_item = [&](const auto& found) { return items.contains(found.second); };
    found_.erase(
        std::remove_if(found_.begin() + static_cast<ptrdiff_t>(items_end), found_.end(), is_item),
        found_.end());
    return absl::OkStatus();
  }

  void ForgetSkippedAfter(size_t count) {
    skipped_count_ = count;
    skipped_.resize(std::min(count, kNoted));
  }

  static std::string KeyText(const PickleValue& key, size_t position, bool is_inner = false) {
    if (key.form == Form::kText) return std::string(key.text.substr(0, kMaxNameBytes + 1));
    if (key.form == Form::kInteger) return absl::StrCat(key.integer);
    if (key.form == Form::kFloat) return Shortest(key.number);
    if (key.form == Form::kBool) return key.integer != 0 ? "True" : "False";
    if (key.form != Form::kSequence || is_inner) return absl::StrCat("#", position);
    std::string text;
    for (size_t i = 0; i < key.items.size() && text.size() <= kMaxNameBytes; ++i) {
      absl::StrAppend(&text, i > 0 ? "." : "", KeyText(key[i], position, true));
    }
    return text;
  }

  static constexpr size_t kNoted = 10;

  const TorchStorages& storages_;
  std::vector<const PickleValue*> ancestors_;
  int64_t visits_ = 0, path_bytes_ = 0;
  std::vector<std::string> skipped_;  // The first few.
  size_t skipped_count_ = 0;
  std::vector<std::pair<std::string, const PickleValue*>> found_;
};

using Contents = std::unordered_map<std::string_view, Content>;

// In the old format each storage follows its number of elements, in the order of `keys`.
absl::StatusOr<Contents> FindOldStorages(const Content& content, int64_t offset,
                                         const Pickle& pickle, const PickleValue& keys) {
  std::unordered_map<std::string_view, TorchStorage> described;
  for (const PickleValue* external : pickle.externals()) {
    if ((*external)[0][0].text != "storage") continue;
    TENSORCMP_ASSIGN_OR_RETURN(const TorchStorage storage, TorchStorage::Of(*external));
    described.emplace(storage.key, storage);
  }
  Contents found;
  for (size_t i = 0; i < keys.items.size(); ++i) {
    const auto storage = described.find(keys[i].text);
    if (storage == described.end()) return Invalid("it lists a storage that it does not describe");
    const int64_t size = storage->second.size_bytes;
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes count, content.Read(offset, 8));
    if (LoadAs<int64_t>(count.data, 0) != size / SizeBytes(storage->second.type)) {
      return Invalid("the storage ", Quoted(keys[i].text),
                     " has another size than its pickle says");
    }
    if (size > content.size() - offset - 8) return Truncated(offset + 8 + size);
    found.emplace(keys[i].text, content.Part(offset + 8, size));
    offset += 8 + size;
  }
  if (offset == content.size()) return found;
  return Invalid("the file goes on for ", content.size() - offset, " bytes after its last tensor");
}

absl::Status NoSuchStorage(std::string_view key) {
  return Invalid("its storage ", Quoted(key), " is not in the file");
}

bool IsPickle(std::string_view name) {
  return name.ends_with(kPickleName) && name.find('/') == name.size() - kPickleName.size();
}

}  // namespace

bool HoldsTorch(const Zip& zip) { return std::ranges::any_of(zip.names(), IsPickle); }

absl::StatusOr<TensorFile> ReadTorch(Zip& zip) {
  const std::string& pickle_name = *std::ranges::find_if(zip.names(), IsPickle);
  const std::string folder = pickle_name.substr(0, pickle_name.find('/') + 1);
  std::unordered_map<std::string_view, size_t> members;
  for (size_t i = 0; i < zip.names().size(); ++i) members.emplace(zip.names()[i], i);
  const auto read_whole = [&](const std::string& name) -> absl::StatusOr<std::string> {
    TENSORCMP_ASSIGN_OR_RETURN(const Content member, zip.Member(members.at(name)));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in its pickle", member.size(), kMaxHeaderBytes));
    return member.ReadText(0, member.size());
  };

  TorchStorages storages{[&](std::string_view key) -> absl::StatusOr<Content> {
    const auto found = members.find(absl::StrCat(folder, "data/", key.substr(0, kMaxNameBytes)));
    return found == members.end() ? NoSuchStorage(key) : zip.Member(found->second);
  }};
  if (members.contains(folder + "byteorder")) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string order, read_whole(folder + "byteorder"));
    if (order != "big" && order != "little") return Invalid("its byte order is ", Quoted(order));
    storages.is_big_endian = order == "big";
  }
  TENSORCMP_ASSIGN_OR_RETURN(const std::string bytes, read_whole(pickle_name));
  Pickle pickle;
  std::string_view rest = bytes;
  TENSORCMP_ASSIGN_OR_RETURN(const PickleValue* root, pickle.Read(rest));
  return Walker(storages).Run(*root);
}

bool LooksLikeOldTorch(std::string_view start) {
  return start.starts_with('\x80') && start.find(kOldMagic) != std::string_view::npos;
}

absl::StatusOr<TensorFile> ReadOldTorch(const Input& input) {
  // Nothing says where the pickles end. Only the pages that they take up are read.
  const int64_t size = std::min(input.content.size(), kMaxHeaderBytes);
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes start, input.content.Read(0, size));
  std::string_view rest = AsText(start, size);
  Pickle pickle;
  // The signature, the version, facts about the writer, the data, and the storages' keys.
  std::array<const PickleValue*, 5> parts{};
  for (const PickleValue*& part : parts) {
    TENSORCMP_ASSIGN_OR_RETURN(part, pickle.Read(rest));
  }
  TENSORCMP_ASSIGN_OR_RETURN(
      const Contents contents,
      FindOldStorages(input.content, size - std::ssize(rest), pickle, *parts[4]));
  const TorchStorages storages{[&](std::string_view key) -> absl::StatusOr<Content> {
    const auto found = contents.find(key);
    if (found == contents.end()) return NoSuchStorage(key);
    return found->second;
  }};
  return Walker(storages).Run(*parts[3]);
}

}  // namespace tensorcmp
