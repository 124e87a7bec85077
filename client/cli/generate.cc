#include "client/cli/commands.h"
#include "client/formats/tensor_file.h"

namespace tensorcmp {

absl::Status RunGenerate(const GenerateCommand& command) {
  std::vector<Tensor> tensors;
  tensors.reserve(command.inputs.size());
  for (const InputSpec& input : command.inputs) tensors.push_back(Generate(input, command.seed));
  return WriteTensors(command.path, tensors, command.is_raw);
}

}  // namespace tensorcmp
