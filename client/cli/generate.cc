#include "client/cli/commands.h"
#include "client/formats/tensor_file.h"

namespace tensorcmp {

absl::StatusOr<ExitStatus> RunGenerate(const GenerateCommand& command) {
  std::vector<Tensor> tensors;
  tensors.reserve(command.inputs.size());
  for (const InputSpec& input : command.inputs) tensors.push_back(Generate(input, command.seed));
  TENSORCMP_RETURN_IF_ERROR(WriteTensors(command.path, tensors, command.is_raw));
  return kPassed;
}

}  // namespace tensorcmp
