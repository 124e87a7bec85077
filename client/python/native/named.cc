// Pairs tensors by their names as the command does.
#include "client/formats/name_map.h"
#include "client/lib/masks.h"
#include "client/lib/rearrange.h"
#include "client/python/native/bindings.h"

namespace tensorcmp::python {

std::vector<Tensor> WithNames(const NamedTensors& named) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named) tensors.emplace_back(tensor).name = name;
  return tensors;
}

Pairing PairNamed(const nb::object& sides, const std::optional<Policy>& policy) {
  const auto get = [&]<class T>(const char* field, T& target) {
    target = nb::cast<T>(sides.attr(field));
  };
  const auto tensors = [&](const char* role) {
    return WithNames(nb::cast<NamedTensors>(sides.attr(role)));
  };
  PairingOptions options;
  if (policy) options.assemblies = policy->assemblies;
  get("include", options.include), get("exclude", options.exclude);
  get("by_position", options.by_position), get("allow_missing", options.allow_missing);
  get("reshape", options.reshape), get("pairs_lone_tensors", options.pair_lone_tensors);
  using TextPairs = std::vector<std::tuple<std::string, std::string>>;
  for (const auto& [pattern, replacement] : nb::cast<TextPairs>(sides.attr("renames"))) {
    options.renames.push_back({pattern, replacement});
  }
  if (const nb::object names = sides.attr("name_map"); nb::isinstance<nb::bytes>(names)) {
    options.name_map = OrRaise(ReadNameMap(PathOf(nb::cast<nb::bytes>(names))));
  } else {
    for (const auto& [from, to] : nb::cast<TextPairs>(names))
      options.name_map.emplace_back(from, to);
  }
  if (const auto order = nb::cast<std::string>(sides.attr("permute")); !order.empty()) {
    options.permutation = OrRaise(ParsePermutation(order));
  }
  if (options.by_position && (!options.renames.empty() || !options.name_map.empty())) {
    Raise(Invalid("by_position excludes rename and name_map"));
  }
  Pairing pairing = OrRaise(MoveIntoPairs(tensors("actual"), tensors("expected"), tensors("bound"),
                                          options, tensors("baseline")));
  if (const Masks masks{"mask", tensors("mask")}; !masks.tensors.empty()) {
    OrRaise(AttachMasks(masks, pairing.AllPairs(), pairing.notes));
  }
  return pairing;
}

}  // namespace tensorcmp::python
