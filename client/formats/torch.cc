// torch.save writes a pickle of containers, and the bytes of each storage. They are members of a
// zip archive, or follow one another in the format that PyTorch used before 1.6.
#include "client/formats/torch.h"

#include <algorithm>
#include <unordered_map>

#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kPickleName = "/data.pkl";
// The old format pickles this magic number after the protocol and perhaps a frame.
constexpr std::string_view kOldMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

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

bool IsDataPickle(std::string_view name) {
  return name.ends_with(kPickleName) && name.find('/') == name.size() - kPickleName.size();
}

class TorchArchive {
 public:
  explicit TorchArchive(Zip& zip) : zip_(zip) {
    const std::string& pickle = *std::ranges::find_if(zip.names(), IsDataPickle);
    folder_ = pickle.substr(0, pickle.find('/') + 1);
  }

  absl::StatusOr<TensorFile> Read() {
    const std::vector<std::string>& names = zip_.names();
    for (size_t i = 0; i < names.size(); ++i) {
      if (members_.emplace(names[i], i).second &&
          (!IsDataPickle(names[i]) || IsKnownMember(names[i])))
        continue;
      return Invalid("it holds several saves, as its member ", Quoted(names[i]),
                     " shows; save each to a file of its own");
    }
    if (members_.contains(folder_ + "byteorder")) {
      TENSORCMP_ASSIGN_OR_RETURN(const std::string order, ReadWhole("byteorder"));
      if (order != "big" && order != "little") return Invalid("its byte order is ", Quoted(order));
      is_big_endian_ = order == "big";
    }
    TENSORCMP_RETURN_IF_ERROR(ReadPickle("data", ""));
    if (members_.contains(folder_ + "constants.pkl")) {
      TENSORCMP_RETURN_IF_ERROR(ReadPickle("constants", "CONSTANTS"));
    }
    TENSORCMP_RETURN_IF_ERROR(ReadCode());
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].ends_with('/') || IsKnownMember(names[i])) continue;
      out_.tensors.push_back(Opaque(std::string(absl::StripPrefix(names[i], folder_)),
                                    zip_.Member(i), Invalid("this member is of no known format")));
    }
    return std::move(out_);
  }

 private:
  // Returns whether a member is read here, or holds only example inputs or facts about the writer.
  bool IsKnownMember(std::string_view name) const {
    static constexpr auto kFirstParts = std::to_array<std::string_view>(
        {"data.pkl", "data", "constants.pkl", "constants", "code", "traced_inputs.pkl",
         "traced_inputs", "byteorder", "version", ".data", ".format_version",
         ".storage_alignment"});
    return absl::ConsumePrefix(&name, folder_) &&
           std::ranges::count(kFirstParts, name.substr(0, name.find('/'))) > 0;
  }

  absl::StatusOr<std::string> ReadWhole(const std::string& name) {
    TENSORCMP_ASSIGN_OR_RETURN(const Content member, zip_.Member(members_.at(folder_ + name)));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in its pickle", member.size(), kMaxHeaderBytes));
    return member.ReadText(0, member.size());
  }

  // The storages of STEM.pkl are in the folder STEM.
  absl::Status ReadPickle(const std::string& stem, const std::string& prefix) {
    const auto open = [&](std::string_view key, StorageUse use) -> absl::StatusOr<Content> {
      const auto found =
          members_.find(absl::StrCat(folder_, stem, "/", key.substr(0, kMaxNameBytes)));
      if (found == members_.end()) return NoSuchStorage(key);
      return use == StorageUse::kWhole ? zip_.Member(found->second)
                                       : zip_.MemberForParts(found->second);
    };
    TENSORCMP_ASSIGN_OR_RETURN(const std::string bytes, ReadWhole(stem + ".pkl"));
    Pickle pickle;
    std::string_view rest = bytes;
    TENSORCMP_ASSIGN_OR_RETURN(const PickleValue* root, pickle.Read(rest));
    if (!rest.empty()) return Invalid("its member ", stem, ".pkl goes on after its pickle");
    return WalkTorchPickle(*root, {open, is_big_endian_}, prefix, out_);
  }

  // Gathers all the numbers in the TorchScript code into one Extra::kSetting tensor.
  absl::Status ReadCode() {
    const auto numbers = std::make_shared<std::vector<double>>();
    int64_t bytes = 0;
    for (const std::string& name : zip_.names()) {
      if (!name.starts_with(folder_ + "code/") || !name.ends_with(".py")) continue;
      TENSORCMP_ASSIGN_OR_RETURN(const std::string code, ReadWhole(name.substr(folder_.size())));
      bytes += std::ssize(code);
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in its code", bytes, kMaxHeaderBytes));
      AddScriptNumbers(code, *numbers);
    }
    if (numbers->empty()) return absl::OkStatus();
    TENSORCMP_ASSIGN_OR_RETURN(
        Tensor all,
        ViewHostTensor({DType::kF64, {std::ssize(*numbers)}, numbers->data(), {}, numbers}));
    all.name = "CODE", all.extra = Extra::kSetting;
    out_.tensors.push_back(std::move(all));
    return absl::OkStatus();
  }

  Zip& zip_;
  std::string folder_;
  std::unordered_map<std::string_view, size_t> members_;
  bool is_big_endian_ = false;
  TensorFile out_{.format = "PyTorch"};
};

}  // namespace

bool IsTorchArchive(const Zip& zip) { return std::ranges::any_of(zip.names(), IsDataPickle); }

absl::StatusOr<TensorFile> ReadTorch(Zip& zip) { return TorchArchive(zip).Read(); }

bool LooksLikeOldTorch(std::string_view start) {
  return start.starts_with('\x80') && start.find(kOldMagic) != std::string_view::npos;
}

absl::StatusOr<TensorFile> ReadOldTorch(const Input& input) {
  // Nothing says where the pickles end, but only the pages that they occupy are read.
  const int64_t size = std::min(input.content.size(), kMaxHeaderBytes);
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes start, input.content.Read(0, size));
  std::string_view rest = AsText(start, size);
  Pickle pickle;
  // The pickles hold the signature, the version, facts about the writer, the data and storage keys.
  std::array<const PickleValue*, 5> parts{};
  for (const PickleValue*& part : parts) {
    TENSORCMP_ASSIGN_OR_RETURN(part, pickle.Read(rest));
  }
  TENSORCMP_ASSIGN_OR_RETURN(
      const Contents contents,
      FindOldStorages(input.content, size - std::ssize(rest), pickle, *parts[4]));
  const TorchStorages storages{[&](std::string_view key, StorageUse) -> absl::StatusOr<Content> {
    const auto found = contents.find(key);
    if (found == contents.end()) return NoSuchStorage(key);
    return found->second;
  }};
  TensorFile out{.format = "PyTorch"};
  TENSORCMP_RETURN_IF_ERROR(WalkTorchPickle(*parts[3], storages, "", out));
  return out;
}

}  // namespace tensorcmp
