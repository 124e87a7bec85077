// Decides which tensors of two or three files belong together.
#pragma once

#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// Pairs tensors by name, in expected's order, followed by those that only actual has. Where each
// list has a single tensor, names are ignored and the pair takes expected's.
// Names must be unique within each list.
std::vector<TensorPair> PairByName(std::span<const Tensor> actual, std::span<const Tensor> expected,
                                   std::span<const Tensor> bounds = {});

// Replaces every match of a regular expression, in RE2's syntax. \1 is the first group.
struct Rename {
  std::string pattern, replacement;
};

// Whether a name is the pattern, or fits it as a shell pattern in which * also matches slashes.
bool MatchesGlob(const std::string& pattern, const std::string& name);

// The steps of PairTensors, in their order.
struct PairingOptions {
  // Each of actual's names is looked up in the map, or else goes through every rename.
  std::vector<std::pair<std::string, std::string>> name_map;
  std::vector<Rename> renames;
  bool by_position = false;
  // Whether a single tensor may pair with one of another name.
  bool pair_lone_tensors = true;
  // Shell patterns for the pairs' names, in which * also matches dots and slashes.
  std::vector<std::string> include, exclude;
  // Leaves out the tensors that have no partner.
  bool allow_missing = false;
  // For those of actual's tensors that have as many axes.
  Dims permutation;
  // Gives actual expected's shape, if they have as many elements.
  bool reshape = false;
};

struct Pairing {
  std::vector<TensorPair> pairs;   // At least one.
  std::vector<std::string> notes;  // What was left out, and the options that changed nothing.
  std::vector<TensorPair> left_out;

  // With those left out, for a choice that must not depend on which are compared.
  std::vector<TensorPair*> AllPairs();
};

// A baseline has its pair's name, or actual's own. It is laid out as actual is, and so is permuted
// and reshaped with it.
absl::StatusOr<Pairing> PairTensors(std::span<const Tensor> actual,
                                    std::span<const Tensor> expected,
                                    std::span<const Tensor> bounds, const PairingOptions& options,
                                    std::span<const Tensor> baselines = {});
// The same, without keeping a second copy of every tensor's description.
absl::StatusOr<Pairing> MoveIntoPairs(std::vector<Tensor> actual, std::vector<Tensor> expected,
                                      std::span<const Tensor> bounds, const PairingOptions& options,
                                      std::span<const Tensor> baselines = {});

}  // namespace tensorcmp
