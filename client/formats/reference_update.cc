#include "client/formats/reference_update.h"

#include <filesystem>
#include <set>

#include "base/text.h"
#include "client/formats/readers.h"
#include "client/lib/contents.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

bool IsWritable(std::string_view format) {
  return format == "safetensors" || format == "npy" || format == "raw bytes";
}

// NumPy has no name for most narrow floats, so a file of them would need --dtype.
bool DescribesItselfAsNpy(DType type) {
  return IsComplex(type) || (IsPlain(type) && (!IsFloat(type) || Info(type).bits > 8));
}

absl::StatusOr<bool> AreSame(const Tensor* a, const Tensor* b) {
  if (a == nullptr || b == nullptr || a->source == nullptr || b->source == nullptr) return a == b;
  TENSORCMP_ASSIGN_OR_RETURN(const bool same, HaveSameBytes(*a, *b));
  const Quantization *own = a->quantization.get(), *other = b->quantization.get();
  if (!same || own == nullptr || other == nullptr) return same && own == other;
  const auto zero = [](const Quantization& q) { return q.zero_point ? &*q.zero_point : nullptr; };
  TENSORCMP_ASSIGN_OR_RETURN(const bool same_scale, AreSame(&own->scale, &other->scale));
  TENSORCMP_ASSIGN_OR_RETURN(const bool same_zero, AreSame(zero(*own), zero(*other)));
  return same_scale && same_zero && own->global_scale == other->global_scale &&
         own->blocks.axis == other->blocks.axis && own->blocks.block == other->blocks.block;
}

Tensor Named(Tensor tensor, const std::string& name) {
  tensor.name = name;
  return tensor;
}

}  // namespace

absl::Status ReferenceUpdate::FindLeaves(Role role, const Side& side) {
  if (IsManifest(side.path)) {
    absl::StatusOr<Manifest> manifest = ReadManifest(side.path);
    if (!manifest.ok()) return Within(side.path, manifest.status());
    for (const ManifestEntry& entry : *manifest) {
      if (!entry.file.parts.empty())
        TENSORCMP_RETURN_IF_ERROR(FindLeaves(role, {entry.path, entry.hints}));
    }
    if (role == kActual) return absl::OkStatus();
    root_ = manifest->size() == 1 ? manifest->front().path : "";
    manifest_ = *std::move(manifest), manifest_path_ = side.path;
    return absl::OkStatus();
  }
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile whole, OpenTensorFile(side.path, side.hints));
  for (const std::string& path : whole.parts.empty() ? std::vector{side.path} : whole.parts) {
    absl::StatusOr<TensorFile> file = OpenTensorFile(path, side.hints);
    if (!file.ok() || !file->parts.empty() || file->is_folder() || leaves_[role].contains(path))
      continue;
    Leaf& leaf = leaves_[role][path] = {path, *std::move(file)};
    for (size_t i = 0; i < leaf.file.tensors.size(); ++i) {
      const auto [place, is_new] =
          places_[role].emplace(leaf.file.tensors[i].origin, Place{&leaf, i});
      if (!is_new && role == kExpected) place->second = {};
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ReferenceUpdate::Place> ReferenceUpdate::PlaceOf(Role role,
                                                                const Tensor& tensor) const {
  const auto found = places_[role].find(tensor.origin);
  if (found == places_[role].end())
    return Invalid(
        "its file is not at hand, no longer fits its manifest, or is one of several that belong "
        "together");
  if (found->second.leaf == nullptr)
    return Invalid("its file is linked under several names, which would all change");
  return found->second;
}

absl::StatusOr<ReferenceUpdate::Leaf*> ReferenceUpdate::LeafForNew(const std::string& name) {
  std::map<std::string, Leaf>& leaves = leaves_[kExpected];
  if (const auto only = leaves.find(root_); only != leaves.end()) return &only->second;
  if (std::error_code ignored; !fs::is_directory(root_, ignored)) {
    return Invalid(
        "it is new, and the reference has several files that it could go into; add it there "
        "yourself");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckStaysInFolder(name));
  // A folder names the tensors of a file that has several after that file.
  const std::string stem = fs::path(root_) / fs::path(name).parent_path();
  for (auto each = leaves.lower_bound(stem); each != leaves.end() && each->first.starts_with(stem);
       ++each) {
    if (WithoutExtension(each->first) == stem && each->second.file.tensors.size() > 1)
      return &each->second;
  }
  const std::string path = fs::path(root_) / (name + ".npy");
  if (std::error_code ignored; fs::exists(path, ignored))
    return Invalid("it is new, but ", path, " exists");
  return &(leaves[path] = {path});
}

absl::Status ReferenceUpdate::Plan(const std::array<Side, 2>& sides,
                                   std::span<TensorPair* const> pairs,
                                   std::span<const Choice> choices, bool is_rearranged) {
  root_ = sides[kExpected].path;
  for (const Role side : kSides) TENSORCMP_RETURN_IF_ERROR(FindLeaves(side, sides[side]));
  for (size_t i = 0; i < pairs.size(); ++i) {
    const TensorPair& pair = *pairs[i];
    const ByRole<const Tensor*> operands = pair.operands();
    for (const Role side : kSides) {
      if (operands[side] != nullptr) pairs_[side][operands[side]->origin] = {&pair, choices[i]};
    }
    if (choices[i] != Choice::kChosen) continue;
    const auto choose = [&]() -> absl::Status {
      if (pair.actual) TENSORCMP_RETURN_IF_ERROR(pair.actual->fault);
      TENSORCMP_ASSIGN_OR_RETURN(const bool is_same,
                                 AreSame(operands[kActual], operands[kExpected]));
      if (is_same) return absl::OkStatus();
      Place place;
      if (pair.expected) {
        TENSORCMP_ASSIGN_OR_RETURN(place, PlaceOf(kExpected, *pair.expected));
      } else {
        TENSORCMP_ASSIGN_OR_RETURN(place.leaf, LeafForNew(pair.name));
      }
      place.leaf->chosen.push_back(&pair);
      return absl::OkStatus();
    };
    TENSORCMP_RETURN_IF_ERROR(Within("tensor " + Quoted(pair.name), choose()));
  }
  for (auto& [path, leaf] : leaves_[kExpected]) {
    if (leaf.chosen.empty()) continue;
    TENSORCMP_RETURN_IF_ERROR(
        Within(path, CanWrite(leaf) ? PlanWrite(leaf) : PlanReplacement(leaf, is_rearranged)));
  }
  UpdateManifest();
  return absl::OkStatus();
}

bool ReferenceUpdate::CanWrite(const Leaf& leaf) const {
  const std::string& format = leaf.file.format;
  const bool is_many = format == "safetensors";
  const auto fits = [&](const TensorPair* pair) {
    // Removing a file's only tensor removes the file, whatever its format.
    if (!pair->actual) return is_many || leaf.file.tensors.size() == 1;
    const Tensor& fresh = *pair->actual;
    if (fresh.quantization != nullptr) return false;
    if (!pair->expected) return is_many || (format.empty() && DescribesItselfAsNpy(fresh.type));
    const Tensor& old = *pair->expected;
    // Scales and --unpack make a tensor differ from what its file holds.
    const Tensor& stored = leaf.file.tensors[PlaceOf(kExpected, old)->index];
    if (!IsWritable(format) || old.quantization != nullptr ||
        (!stored.fit && stored.type != old.type))
      return false;
    if (format == "raw bytes") return fresh.type == old.type && fresh.shape == old.shape;
    return is_many || DescribesItselfAsNpy(fresh.type) || fresh.type == old.type;
  };
  const auto is_readable = [](const Tensor& tensor) { return tensor.fault.ok(); };
  return std::ranges::all_of(leaf.chosen, fits) &&
         (!is_many || std::ranges::all_of(leaf.file.tensors, is_readable));
}

absl::Status ReferenceUpdate::PlanWrite(Leaf& leaf) {
  std::vector<Tensor> added;
  const bool is_root = leaf.path == root_;
  for (const TensorPair* pair : leaf.chosen) {
    changes_.push_back({pair, leaf.path, false});
    if (pair->expected) {
      successors_[pair->expected->origin] = pair->operands()[kActual];
    } else {
      added.push_back(
          Named(*pair->actual, is_root ? pair->name : fs::path(pair->name).filename().native()));
    }
  }
  for (const Tensor& old : leaf.file.tensors) {
    const auto successor = successors_.find(old.origin);
    const Tensor* next = successor == successors_.end() ? &old : successor->second;
    if (next != nullptr) leaf.next.push_back(Named(*next, old.name));
  }
  std::ranges::move(added, std::back_inserter(leaf.next));
  if (leaf.next.size() >= leaf.file.tensors.size()) return absl::OkStatus();
  // An index would still list the tensor, and a folder names a file's only tensor otherwise.
  std::error_code ignored;
  const bool may_shrink =
      is_root ? !leaf.next.empty()
              : fs::is_directory(root_, ignored) && leaf.next.size() != 1 &&
                    leaf.chosen.front()->name.starts_with(
                        WithoutExtension(fs::path(leaf.path).lexically_relative(root_).native()));
  return may_shrink ? absl::OkStatus()
                    : Invalid("approve cannot remove tensors from it; remove them yourself");
}

absl::Status ReferenceUpdate::PlanReplacement(Leaf& leaf, bool is_rearranged) {
  const auto refuse = [](const auto&... cause) {
    return Invalid(
        "tensorcmp cannot write these tensors into it, so it can only be replaced whole, but ",
        cause...);
  };
  const auto has_actual = [](const TensorPair* pair) { return pair->actual.has_value(); };
  const auto lead = std::ranges::find_if(leaf.chosen, has_actual);
  if (lead == leaf.chosen.end()) return refuse("no chosen tensor says by which file");
  if (is_rearranged) return refuse("actual was rearranged");
  TENSORCMP_ASSIGN_OR_RETURN(const Place place, PlaceOf(kActual, *(*lead)->actual));
  const Leaf& other = *(leaf.replacement = place.leaf);
  const auto extension = [](const Leaf& each) { return fs::path(each.path).extension(); };
  const bool is_same_format = leaf.file.format.empty() || other.file.format == leaf.file.format;
  if (!is_same_format || extension(other) != extension(leaf))
    return refuse(other.path, " is of another format");

  const std::vector<Tensor>&olds = leaf.file.tensors, &news = other.file.tensors;
  const bool is_lone = olds.size() == 1 && news.size() == 1;
  std::map<std::string_view, std::array<const Tensor*, 2>> by_name;
  for (const Tensor& tensor : news)
    by_name[is_lone ? "" : std::string_view(tensor.name)][kActual] = &tensor;
  for (const Tensor& tensor : olds)
    by_name[is_lone ? "" : std::string_view(tensor.name)][kExpected] = &tensor;
  const size_t earlier = changes_.size();
  for (const auto& [name, tensors] : by_name) {
    const absl::Status status = Follow(leaf, tensors[kExpected], tensors[kActual]);
    if (!status.ok()) return refuse(status.message());
  }
  std::set<const TensorPair*> followed;
  for (const Change& change : std::span(changes_).subspan(earlier)) followed.insert(change.pair);
  for (const TensorPair* pair : leaf.chosen) {
    if (!followed.contains(pair))
      return refuse(other.path, " does not hold all of ", Quoted(pair->name));
  }
  return absl::OkStatus();
}

// Takes the tensors of one name in a file and in its replacement. Either may be null.
absl::Status ReferenceUpdate::Follow(Leaf& leaf, const Tensor* before, const Tensor* after) {
  const auto pair_of = [&](Role side, const Tensor* tensor) {
    const auto found = tensor != nullptr ? pairs_[side].find(tensor->origin) : pairs_[side].end();
    return found != pairs_[side].end() ? found->second : std::pair<const TensorPair*, Choice>();
  };
  const auto [pair, choice] =
      before != nullptr ? pair_of(kExpected, before) : pair_of(kActual, after);
  const std::string name =
      Quoted(pair != nullptr ? pair->name : (before != nullptr ? before : after)->name);
  if (before != nullptr) successors_[before->origin] = after;
  // What is in no pair is a scale of a tensor that is, or else a setting.
  if (pair == nullptr) {
    return before != nullptr && after != nullptr ? absl::OkStatus()
                                                 : Invalid("only one of the two files has ", name);
  }
  const ByRole<const Tensor*> operands = pair->operands();
  const auto is = [](const Tensor* a, const Tensor* b) {
    return a == nullptr || b == nullptr ? a == b : a->origin == b->origin;
  };
  if (!is(operands[kActual], after) || !is(operands[kExpected], before)) {
    return Invalid(leaf.replacement->path, " lacks ", name, " or has it under another name");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const bool is_same, AreSame(operands[kActual], operands[kExpected]));
  if (is_same) return absl::OkStatus();
  if (choice == Choice::kKept) return Invalid("that would also change ", name, "; choose it too");
  // The file's own description stands, unless that leaves its type or shape open.
  if (before != nullptr && after != nullptr && after->fit)
    successors_[before->origin] = operands[kActual];
  changes_.push_back({pair, leaf.path, true});
  return absl::OkStatus();
}

// The other tensors keep their hashes, so a file that no longer fits them is still noticed.
void ReferenceUpdate::UpdateManifest() {
  for (ManifestEntry& entry : manifest_) {
    std::vector<Tensor> next;
    for (const Tensor& old : entry.file.tensors) {
      const auto successor = successors_.find(old.origin);
      const Tensor* tensor = successor == successors_.end() ? &old : successor->second;
      if (tensor != nullptr) next.push_back(Named(*tensor, old.name));
    }
    for (const Change& change : changes_) {
      if (!change.pair->expected) next.push_back(Named(*change.pair->actual, change.pair->name));
    }
    entry.file.tensors = std::move(next);
  }
}

absl::Status ReferenceUpdate::WriteLeaf(const Leaf& leaf, OutputFile& out) const {
  if (leaf.replacement != nullptr) {
    TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(leaf.replacement->path));
    return AppendElements(out, *content.Elements(DType::kU8), DType::kU8, content.size());
  }
  if (leaf.file.format == "safetensors") {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string metadata, SafetensorsMetadata(leaf.path));
    return AppendSafetensors(out, leaf.next, metadata);
  }
  const Tensor& only = leaf.next.front();
  if (leaf.file.format != "raw bytes")
    TENSORCMP_RETURN_IF_ERROR(out.Append(NpyHeader(only.type, only.shape)));
  return AppendTensor(out, only);
}

absl::Status ReferenceUpdate::Stage() {
  const auto stage = [&](const std::string& path, const auto& write) -> absl::Status {
    TENSORCMP_RETURN_IF_ERROR(MakeFolderOf(path));
    TENSORCMP_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Replacing(path));
    TENSORCMP_RETURN_IF_ERROR(write(out));
    return staged_.emplace_back(path, std::move(out)).second.Close();
  };
  for (const auto& [path, leaf] : leaves_[kExpected]) {
    if (leaf.chosen.empty() || (leaf.next.empty() && leaf.replacement == nullptr)) continue;
    TENSORCMP_RETURN_IF_ERROR(
        Within(path, stage(path, [&](OutputFile& out) { return WriteLeaf(leaf, out); })));
  }
  if (manifest_path_.empty() || changes_.empty()) return absl::OkStatus();
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, ManifestText(manifest_, manifest_path_));
  return Within(manifest_path_,
                stage(manifest_path_, [&](OutputFile& out) { return out.Append(text); }));
}

absl::Status ReferenceUpdate::Commit() {
  for (auto& [path, out] : staged_) TENSORCMP_RETURN_IF_ERROR(Within(path, out.Commit()));
  for (const auto& [path, leaf] : leaves_[kExpected]) {
    if (leaf.chosen.empty() || !leaf.next.empty() || leaf.replacement != nullptr) continue;
    if (std::error_code error; !fs::remove(path, error) && error)
      return Invalid(path, ": ", error.message());
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
