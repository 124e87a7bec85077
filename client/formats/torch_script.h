// TorchScript writes the constants that are no tensors, such as a layer's `eps`, into its code.
#pragma once

#include <string_view>
#include <vector>

namespace tensorcmp {

// Adds the code's numbers and truth values in their order. Names, which change from one save to the
// next, play no part.
void AddScriptNumbers(std::string_view code, std::vector<double>& numbers);

}  // namespace tensorcmp
