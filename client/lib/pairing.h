// Decides which tensors of two or three files belong together.
#pragma once

#include <vector>

#include "client/lib/assembly.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

// Pairs tensors by name, in expected's order, followed by those that only actual has. Names must be
// unique within a list. If each list has one tensor, names are ignored and expected's is used.
std::vector<TensorPair> PairByName(std::span<const Tensor> actual, std::span<const Tensor> expected,
                                   std::span<const Tensor> bounds = {});

// Replaces every match of a regular expression, in RE2's syntax. \1 is the first group.
struct Rename {
  std::string pattern, replacement;
};

// Returns whether the name equals the pattern, or matches it as a glob in which * matches slashes.
bool MatchesGlob(const std::string& pattern, const std::string& name);

// PairTensors applies these options in the order in which they are listed.
struct PairingOptions {
  // Each of actual's names is looked up in the map, or else goes through every rename.
  std::vector<std::pair<std::string, std::string>> name_map;
  std::vector<Rename> renames;
  bool by_position = false;
  bool pair_lone_tensors = true;
  // These are shell patterns for the pairs' names, in which * also matches dots and slashes.
  std::vector<std::string> include, exclude;
  // Leaves out the tensors that have no partner.
  bool allow_missing = false;
  // This applies to each of actual's tensors that has as many axes.
  Dims permutation;
  // Gives actual expected's shape, if they have as many elements.
  bool reshape = false;
  // These come before all the rest. They are for actual, with the baseline, and for expected.
  std::array<std::vector<Assembly>, 2> assemblies;
};

struct Pairing {
  std::vector<TensorPair> pairs;   // There is at least one.
  std::vector<std::string> notes;  // They list what was left out, and unused options.
  std::vector<TensorPair> left_out;

  // Includes the left-out pairs, for decisions that must not depend on which pairs are compared.
  std::vector<TensorPair*> AllPairs();
};

// A baseline matches by its pair's name or actual's own, and is permuted and reshaped as actual is.
absl::StatusOr<Pairing> PairTensors(std::span<const Tensor> actual,
                                    std::span<const Tensor> expected,
                                    std::span<const Tensor> bounds, const PairingOptions& options,
                                    std::span<const Tensor> baselines = {});
// Works like PairTensors, without keeping a second copy of every tensor's description.
absl::StatusOr<Pairing> MoveIntoPairs(std::vector<Tensor> actual, std::vector<Tensor> expected,
                                      std::span<const Tensor> bounds, const PairingOptions& options,
                                      std::span<const Tensor> baselines = {});

}  // namespace tensorcmp
