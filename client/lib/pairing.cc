#include "client/lib/pairing.h"

#include <fnmatch.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/text.h"
#include "client/lib/aliases.h"
#include "client/lib/extras.h"
#include "client/lib/names.h"
#include "client/lib/rearrange.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

using Pairs = std::vector<TensorPair>;
using Tensors = std::span<const Tensor>;

// If `names` is not empty, actual's tensors pair up under those names.
Pairs Match(std::vector<Tensor> actual, std::span<const std::string> names,
            std::vector<Tensor> expected, bool by_position) {
  Pairs pairs;
  pairs.reserve(expected.size());
  absl::flat_hash_map<std::string_view, size_t> positions(by_position ? 0 : expected.size());
  for (Tensor& tensor : std::exchange(expected, {})) {
    TensorPair& pair = pairs.emplace_back(tensor.name);
    pair.expected = std::move(tensor);
    if (!by_position) positions.emplace(pair.expected->name, pairs.size() - 1);
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string& name = names.empty() ? actual[i].name : names[i];
    const auto found = positions.find(name);
    const size_t at = by_position ? i : found != positions.end() ? found->second : pairs.size();
    if (at == pairs.size()) pairs.push_back({name});
    if (pairs[at].name != actual[i].name) pairs[at].actual_name = actual[i].name;
    pairs[at].actual = std::move(actual[i]);
  }
  return pairs;
}

// A single tensor goes to a single pair whatever its name, unless it names a pair that is left out.
bool AppliesToOnlyPair(Tensors tensors, const Pairing& pairing) {
  if (tensors.size() != 1 || pairing.pairs.size() != 1) return false;
  const std::string& name = tensors[0].name;
  return std::ranges::none_of(pairing.left_out, [&](const TensorPair& pair) {
    return pair.name == name || (!name.empty() && pair.actual_name == name);
  });
}

void AttachByRole(Role role, Tensors tensors, bool by_position, Pairing& pairing) {
  const bool applies_to_only_pair = AppliesToOnlyPair(tensors, pairing);
  std::unordered_map<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : tensors) by_name.emplace(tensor.name, &tensor);
  for (TensorPair& pair : pairing.pairs) {
    if (role == kBaseline) pair.expects_baseline = !tensors.empty();
    // By position, one name may mean different tensors on the two sides.
    const bool as_actual = role == kBaseline && !pair.actual_name.empty() &&
                           (by_position || !by_name.contains(pair.name)) &&
                           by_name.contains(pair.actual_name);
    const auto found = by_name.find(as_actual ? pair.actual_name : pair.name);
    if (applies_to_only_pair) {
      pair.tensor(role) = tensors[0];
    } else if (found != by_name.end()) {
      pair.tensor(role) = *found->second;
    }
  }
}

void FitToPartner(HeapOptional<Tensor>& tensor, const HeapOptional<Tensor>& partner) {
  if (!tensor || !tensor->fit) return;
  Tensor fitted = tensor->fit(partner.value_or(Tensor{.fault = absl::NotFoundError("")}));
  fitted.name = tensor->name, fitted.origin = tensor->origin;
  if (tensor->quantization != nullptr) fitted.quantization = tensor->quantization;
  tensor = std::move(fitted);
}

// Completes the tensors whose files left the type or shape open.
void FitAll(TensorPair& pair, const Dims& permutation) {
  // Each side is described in the other's order of axes.
  const auto reordered = [&](HeapOptional<Tensor> tensor, bool inverse) {
    if (!tensor || tensor->shape.size() != permutation.size() || permutation.empty()) return tensor;
    const Dims shape = tensor->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto other = static_cast<size_t>(permutation[axis]);
      tensor->shape[inverse ? other : axis] = shape[inverse ? axis : other];
    }
    tensor->quantization = nullptr;
    return tensor;
  };
  if ((pair.actual && pair.actual->fit) || (pair.expected && pair.expected->fit)) {
    const HeapOptional<Tensor> actual = pair.actual, expected = pair.expected;
    FitToPartner(pair.actual, reordered(expected, true));
    // Two text files must not swap their shapes.
    const bool are_texts =
        actual && actual->fit && actual->fault.ok() && expected && expected->fault.ok();
    FitToPartner(pair.expected, reordered(are_texts ? pair.actual : actual, false));
  }
  FitToPartner(pair.bound, pair.expected);
  FitToPartner(pair.baseline, pair.actual);
}

class Pairer {
 public:
  explicit Pairer(const PairingOptions& options) : options_(options) {}

  absl::StatusOr<Pairing> Run(std::vector<Tensor> actual, std::vector<Tensor> expected,
                              Tensors bounds, Tensors baselines) {
    TENSORCMP_RETURN_IF_ERROR(Assemble(options_.assemblies[kActual], actual));
    TENSORCMP_RETURN_IF_ERROR(Assemble(options_.assemblies[kExpected], expected));
    // A baseline may have been saved whole.
    std::vector<Assembly> for_baseline = options_.assemblies[kActual];
    for (Assembly& assembly : for_baseline) assembly.is_optional = true;
    std::vector<Tensor> good(baselines.begin(), baselines.end());
    TENSORCMP_RETURN_IF_ERROR(Within("the baseline", Assemble(for_baseline, good)));
    DropOneSidedSettings(kActual, actual, expected, out_.notes);
    DropOneSidedSettings(kExpected, expected, actual, out_.notes);
    TENSORCMP_ASSIGN_OR_RETURN(std::vector<std::string> names,
                               RenameAll(actual, options_, out_.notes));
    if (names.empty() && !options_.by_position) {
      names = MatchAliases(actual, expected);
      if (!names.empty()) std::ranges::for_each(good, RestoreLayout);
    }
    if (actual.size() == 1) lone_[kActual] = {names.empty() ? actual[0].name : names[0], actual[0]};
    if (expected.size() == 1) lone_[kExpected] = {expected[0].name, expected[0]};
    pairs_ = Match(std::move(actual), names, std::move(expected), options_.by_position);
    if (pairs_.empty()) return Invalid("there are no tensors to compare");
    TENSORCMP_RETURN_IF_ERROR(Filter());
    TENSORCMP_RETURN_IF_ERROR(CompareOpaquePairs(out_));
    TENSORCMP_RETURN_IF_ERROR(HandleMissing());
    AttachByRole(kBound, bounds, options_.by_position, out_);
    AttachByRole(kBaseline, good, options_.by_position, out_);
    TENSORCMP_RETURN_IF_ERROR(Rearrange());
    return std::move(out_);
  }

 private:
  static bool MatchesAny(std::span<const std::string> patterns, const std::string& name) {
    return std::ranges::any_of(patterns, [&](const auto& p) { return MatchesGlob(p, name); });
  }

  bool IsWanted(const std::string& name) const {
    return (options_.include.empty() || MatchesAny(options_.include, name)) &&
           !MatchesAny(options_.exclude, name);
  }

  void LeaveOut(absl::FunctionRef<bool(const TensorPair&)> is_left_out) {
    std::ranges::copy_if(pairs_, std::back_inserter(out_.left_out), is_left_out);
    std::erase_if(pairs_, is_left_out);
  }

  // Pairs a side's only tensor with the other side's only one, or the only one the filters leave.
  void PairLoneTensor() {
    for (const Role lone : kSides) {
      const auto other = lone == kActual ? &TensorPair::expected : &TensorPair::actual;
      const auto is_candidate = [&](const TensorPair& p) { return p.*other && IsWanted(p.name); };
      if (!lone_[lone]) continue;
      const auto has_both_sides = [](const TensorPair& p) { return p.actual && p.expected; };
      if (MatchesAny(options_.exclude, lone_[lone]->first) ||
          std::ranges::any_of(pairs_, has_both_sides) ||
          std::ranges::count_if(pairs_, is_candidate) != 1) {
        return;
      }
      std::erase_if(pairs_, [&](const TensorPair& pair) { return !(pair.*other); });
      LeaveOut(std::not_fn(is_candidate));
      pairs_[0].tensor(lone) = lone_[lone]->second;
      return;
    }
  }

  absl::Status Filter() {
    const auto matches_nothing = [&](const std::string& pattern) {
      return std::ranges::none_of(pairs_, [&](auto& p) { return MatchesGlob(pattern, p.name); });
    };
    for (const std::string& pattern : options_.include) {
      if (!matches_nothing(pattern)) continue;
      std::vector<std::string> names;
      for (const TensorPair& pair : pairs_) names.push_back(pair.name);
      return Invalid("no name matches ", Quoted(pattern), "; the names are ", QuotedList(names));
    }
    for (const std::string& pattern : options_.exclude) {
      if (matches_nothing(pattern)) out_.notes.push_back("no name matches " + Quoted(pattern));
    }
    if (options_.pair_lone_tensors && !options_.by_position) PairLoneTensor();
    LeaveOut([&](const TensorPair& pair) { return !IsWanted(pair.name); });
    return pairs_.empty() ? Invalid("the filters leave no tensor to compare") : absl::OkStatus();
  }

  // A rename changes the names that a second one would have to match.
  std::string AdviseOnPrefix() const {
    if (options_.by_position || !options_.renames.empty() || !options_.name_map.empty()) return "";
    std::array<std::vector<std::string>, 2> names;
    for (const TensorPair& pair : pairs_) {
      if (!pair.actual || !pair.expected)
        names[pair.actual ? kActual : kExpected].push_back(pair.name);
    }
    const size_t paired = pairs_.size() - names[kActual].size() - names[kExpected].size();
    return paired < names[kActual].size() ? PrefixAdvice(names[kActual], names[kExpected]) : "";
  }

  absl::Status HandleMissing() {
    const std::string advice = AdviseOnPrefix();
    if (!advice.empty()) out_.notes.push_back(advice);
    for (const Role side : kSides) {
      const Role other = side == kActual ? kExpected : kActual;
      std::vector<std::string> unpartnered, spare, all;
      for (TensorPair& pair : pairs_) {
        if (!pair.tensor(other)) unpartnered.push_back(pair.name);
        if (pair.tensor(other)) all.push_back(pair.name);
        if (!pair.tensor(side)) spare.push_back(pair.name);
      }
      if (unpartnered.empty()) continue;
      if (options_.allow_missing) {
        out_.notes.push_back(absl::StrCat("left out what only ", kRoleNames[side],
                                          " has: ", QuotedList(unpartnered)));
      }
      if (options_.by_position) continue;
      const std::vector<std::string> nearest =
          NearestNames(unpartnered, spare.empty() ? all : spare);
      for (size_t next = 0; TensorPair& pair : pairs_) {
        if (!pair.tensor(other)) pair.nearest_name = nearest[next++];
      }
    }
    if (!options_.allow_missing) return absl::OkStatus();
    const TensorPair first = pairs_.front();
    LeaveOut([](const TensorPair& pair) { return !pair.actual || !pair.expected; });
    if (!pairs_.empty()) return absl::OkStatus();
    if (!advice.empty()) return Invalid("no tensor has a partner: ", advice);
    return Invalid("no tensor has a partner, so nothing is left to compare; the name nearest to ",
                   Quoted(first.name), " is ", Quoted(first.nearest_name));
  }

  void RearrangeOne(Tensor& tensor, const HeapOptional<Tensor>& expected) const {
    const Dims& order = options_.permutation;
    const auto become = [&](absl::StatusOr<Tensor> changed) {
      tensor.fault = changed.status();
      if (changed.ok()) tensor = *std::move(changed);
    };
    if (tensor.fault.ok() && !order.empty() && tensor.shape.size() == order.size()) {
      become(Permute(tensor, order));
    }
    if (options_.reshape && tensor.fault.ok() && expected && tensor.shape != expected->shape &&
        ElementCount(tensor.shape) == ElementCount(expected->shape)) {
      become(Reshape(tensor, expected->shape));
    }
  }

  absl::Status Rearrange() {
    const Dims& order = options_.permutation;
    TENSORCMP_RETURN_IF_ERROR(CheckPermutation(order));
    bool has_permuted = order.empty();
    for (TensorPair& pair : pairs_) {
      FitAll(pair, order);
      if (!pair.actual) continue;
      has_permuted |= !pair.actual->fault.ok() || pair.actual->shape.size() == order.size();
      RearrangeOne(*pair.actual, pair.expected);
      if (pair.baseline) RearrangeOne(*pair.baseline, pair.expected);
    }
    if (has_permuted) return absl::OkStatus();
    return Invalid("none of actual's tensors has the ", order.size(), " axes of the permutation");
  }

  const PairingOptions& options_;
  // If a side has only one tensor, this holds it and the name under which it pairs up.
  std::array<std::optional<std::pair<std::string, Tensor>>, 2> lone_;
  Pairing out_;
  Pairs& pairs_ = out_.pairs;
};

}  // namespace

bool MatchesGlob(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::vector<TensorPair*> Pairing::AllPairs() {
  std::vector<TensorPair*> all;
  for (Pairs* list : {&pairs, &left_out}) {
    for (TensorPair& pair : *list) all.push_back(&pair);
  }
  return all;
}

std::vector<TensorPair> PairByName(Tensors actual, Tensors expected, Tensors bounds) {
  absl::StatusOr<Pairing> pairing = PairTensors(actual, expected, bounds, {});
  return pairing.ok() ? std::move(pairing->pairs) : Pairs{};  // There is nothing to compare.
}

absl::StatusOr<Pairing> PairTensors(Tensors actual, Tensors expected, Tensors bounds,
                                    const PairingOptions& options, Tensors baselines) {
  return MoveIntoPairs({actual.begin(), actual.end()}, {expected.begin(), expected.end()}, bounds,
                       options, baselines);
}

absl::StatusOr<Pairing> MoveIntoPairs(std::vector<Tensor> actual, std::vector<Tensor> expected,
                                      Tensors bounds, const PairingOptions& options,
                                      Tensors baselines) {
  return Pairer(options).Run(std::move(actual), std::move(expected), bounds, baselines);
}

}  // namespace tensorcmp
