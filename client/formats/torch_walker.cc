#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "client/formats/pickle_numbers.h"
#include "client/formats/readers.h"
#include "client/formats/torch.h"

namespace tensorcmp {
namespace {

using Form = PickleValue::Form;
using enum PickleValue::ObjectPart;

std::string KeyText(const PickleValue& key, size_t position, bool is_inner = false) {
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

bool IsContainer(const PickleValue& value) {
  return value.form == Form::kSequence || value.form == Form::kDict ||
         value.FullName() == "collections.OrderedDict";
}

// These keys are left out of paths, so that a module's tensors have their state_dict names.
bool IsModulePart(std::string_view key) {
  return key == "_parameters" || key == "_buffers" || key == "_modules";
}

bool IsModule(const PickleValue& object) {
  const PickleValue& state = object[kState];
  for (size_t i = 0; state.form == Form::kDict && i < state.items.size(); i += 2) {
    if (IsModulePart(state[i].text)) return true;
  }
  return object.FullName().starts_with("__torch__");  // TorchScript modules are named so.
}

// Says whose attributes are being visited, which decides whether a number is only a setting.
enum class Owner : uint8_t { kNobody, kTensor, kModule };

struct Place {
  std::string path;
  Owner owner = Owner::kNobody;

  Place Child(std::string_view key) const {
    return {absl::StrCat(path, path.empty() ? "" : ".", key.substr(0, kMaxNameBytes + 1)), owner};
  }
};

class Walker {
 public:
  explicit Walker(const TorchStorages& storages) : storages_(storages) {}

  absl::Status Run(const PickleValue& root, const std::string& prefix, TensorFile& out) {
    TENSORCMP_RETURN_IF_ERROR(Visit(root, {prefix}));
    MakeNamesUnique();
    for (Found& each : found_) out.tensors.push_back(std::move(each.tensor));
    if (skipped_count_ > 0) {
      out.notes.push_back("skipped what holds no number: " + QuotedList(skipped_, skipped_count_));
    }
    return absl::OkStatus();
  }

 private:
  struct Found {
    const PickleValue* value;
    Tensor tensor;
  };

  // A value with no number inside is noted as skipped once, however much it holds.
  absl::Status Visit(const PickleValue& value, const Place& place) {
    const std::string& path = place.path;
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("values, counting repeats", ++visits_, kMaxPickleSteps));
    if (std::ranges::count(ancestors_, &value) > 0) return absl::OkStatus();
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of nesting", std::ssize(ancestors_), kMaxNesting));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", std::ssize(path), kMaxNameBytes));
    path_bytes_ += std::ssize(path);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in all its names", path_bytes_, kMaxPathBytes));
    const size_t tensors = found_.size(), skipped = skipped_count_;
    ancestors_.push_back(&value);
    if (!IsMetadataObject(value)) TENSORCMP_RETURN_IF_ERROR(VisitAny(value, place));
    ancestors_.pop_back();
    if (found_.size() > tensors) return CheckLimit("tensors", std::ssize(found_), kMaxTensors);
    const bool is_empty =
        value.form == Form::kNone || (skipped_count_ == skipped && IsContainer(value));
    ForgetSkippedAfter(skipped);
    if (!is_empty && skipped_count_++ < kMaxNoted) skipped_.push_back(path);
    return absl::OkStatus();
  }

  absl::Status VisitAny(const PickleValue& value, const Place& place) {
    if (IsTorchTensor(value)) {
      Add(value, place, ReadTorchTensor(value, storages_));
      for (const PickleValue* state : TorchAttributes(value)) {
        const Owner owner = std::max(place.owner, Owner::kTensor);
        TENSORCMP_RETURN_IF_ERROR(Visit(*state, {place.path, owner}));
      }
      return absl::OkStatus();
    }
    if (const PickleValue* objects = NumpyObjectItems(value)) return Visit(*objects, place);
    std::optional<Tensor> numbers = PickleNumbers::ReadPlain(value, visits_);
    if (numbers && (place.owner == Owner::kModule ||
                    (place.owner == Owner::kTensor && value.form == Form::kBool))) {
      numbers->extra = Extra::kSetting;
    }
    if (!numbers) numbers = numbers_.ReadNumpy(value);
    if (!numbers) numbers = numbers_.ReadOpaque(value);
    if (!numbers) return VisitInside(value, place);
    Add(value, place, *std::move(numbers));
    return absl::OkStatus();
  }

  void Add(const PickleValue& value, const Place& place, const absl::StatusOr<Tensor>& tensor) {
    found_.push_back({&value, tensor.value_or(Unreadable("", tensor.status()))});
    found_.back().tensor.name = place.path;
  }

  absl::Status VisitInside(const PickleValue& value, const Place& place) {
    for (size_t i = 0; value.form == Form::kSequence && i < value.items.size(); ++i) {
      TENSORCMP_RETURN_IF_ERROR(Visit(value[i], place.Child(absl::StrCat(i))));
    }
    for (size_t i = 0; value.form == Form::kDict && i < value.items.size(); i += 2) {
      TENSORCMP_RETURN_IF_ERROR(Visit(value[i + 1], IsModulePart(value[i].text)
                                                        ? place
                                                        : place.Child(KeyText(value[i], i / 2))));
    }
    return value.form == Form::kObject ? VisitObject(value, place) : absl::OkStatus();
  }

  absl::Status VisitObject(const PickleValue& object, const Place& place) {
    const PickleValue &arguments = object[kArguments], &state = object[kState];
    const size_t first = found_.size();
    for (const auto part : {kDictItems, kListItems}) {
      TENSORCMP_RETURN_IF_ERROR(VisitInside(object[part], place));
    }
    if (object.FullName() == "collections.OrderedDict") {  // Python 2 pickles a list of pairs.
      PickleValue dict{Form::kDict};
      for (const PickleValue* item : arguments[0].items) {
        if (item == nullptr || item->form != Form::kSequence || item->items.size() != 2) continue;
        dict.items.insert(dict.items.end(), item->items.begin(), item->items.end());
      }
      visits_ += std::ssize(arguments[0].items);
      TENSORCMP_RETURN_IF_ERROR(VisitInside(dict, place));
    } else if (found_.size() == first) {
      TENSORCMP_RETURN_IF_ERROR(Visit(arguments, place));
    } else {
      TENSORCMP_RETURN_IF_ERROR(VisitWithoutRepeats(arguments, place, first));
    }
    visits_ += std::ssize(state.items) / 2;  // Its keys are searched twice.
    if (!IsContainer(object) && object[kDictItems].form == Form::kNone) {
      return Visit(state, {place.path, IsModule(object) ? Owner::kModule : place.owner});
    }
    if (state.form != Form::kDict) return VisitWithoutRepeats(state, place, first);
    // A state_dict keeps its modules' versions in an attribute.
    PickleValue attributes{Form::kDict};
    for (size_t i = 0; i < state.items.size(); i += 2) {
      if (state[i].text == "_metadata") continue;
      attributes.items.insert(attributes.items.end(), {state.items[i], state.items[i + 1]});
    }
    return VisitWithoutRepeats(attributes, place, first);
  }

  // A subclass of dict may repeat its items as arguments and as attributes. This keeps only the
  // values that are not already in `found_` at `first` or later.
  absl::Status VisitWithoutRepeats(const PickleValue& value, const Place& place, size_t first) {
    const size_t items_end = found_.size(), skipped = skipped_count_;
    TENSORCMP_RETURN_IF_ERROR(Visit(value, place));
    ForgetSkippedAfter(skipped);
    if (found_.size() == items_end) return absl::OkStatus();
    std::unordered_set<const PickleValue*> items;
    for (size_t i = first; i < items_end; ++i) items.insert(found_[i].value);
    const auto is_item = [&](const Found& found) { return items.contains(found.value); };
    const auto added = found_.begin() + static_cast<ptrdiff_t>(items_end);
    found_.erase(std::remove_if(added, found_.end(), is_item), found_.end());
    return absl::OkStatus();
  }

  // An object's items, arguments and attributes share its path, so other numbers may have the
  // name of a tensor, or of each other. Two tensors of one name stay an error.
  void MakeNamesUnique() {
    std::unordered_map<std::string, int> uses;
    for (Found& each : found_) {
      if (each.tensor.name.empty() && found_.size() > 1) each.tensor.name = "tensor";
      if (IsTorchTensor(*each.value)) uses[each.tensor.name] = 1;
    }
    for (Found& each : found_) {
      if (IsTorchTensor(*each.value)) continue;
      if (const int use = ++uses[each.tensor.name]; use > 1) {
        absl::StrAppend(&each.tensor.name, "#", use);
      }
    }
  }

  void ForgetSkippedAfter(size_t count) {
    skipped_count_ = count;
    skipped_.resize(std::min(count, kMaxNoted));
  }

  static constexpr size_t kMaxNoted = 10;

  const TorchStorages& storages_;
  PickleNumbers numbers_;
  std::vector<const PickleValue*> ancestors_;
  int64_t visits_ = 0, path_bytes_ = 0;
  std::vector<std::string> skipped_;  // This keeps only the first kMaxNoted.
  size_t skipped_count_ = 0;
  std::vector<Found> found_;
};

}  // namespace

absl::Status WalkTorchPickle(const PickleValue& root, const TorchStorages& storages,
                             const std::string& prefix, TensorFile& out) {
  return Walker(storages).Run(root, prefix, out);
}

}  // namespace tensorcmp
