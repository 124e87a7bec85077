// Pairs a converted model's tensors with those of the original, by their aliases.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// Gives each tensor that has a partner by an alias, and none by its name, its original layout.
// Returns the names under which actual's tensors then pair up, or none if no alias was used.
std::vector<std::string> MatchAliases(std::vector<Tensor>& actual, std::vector<Tensor>& expected);

// Does nothing to a tensor that has no alias.
void RestoreLayout(Tensor& tensor);

}  // namespace tensorcmp
