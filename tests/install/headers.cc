// Uses the headers that the manual names, in the ways that programs have.
#include <iostream>

#include "client/formats/mask_file.h"
#include "client/formats/policy_file.h"
#include "client/formats/tensor_file.h"
#include "client/lib/client.h"
#include "client/lib/generate.h"
#include "client/lib/masks.h"
#include "client/lib/pairing.h"
#include "client/lib/policy.h"
#include "client/lib/rearrange.h"
#include "client/lib/tensor.h"
#include "client/report/report.h"
#include "kernels/backend.h"

namespace tensorcmp {
namespace {

absl::StatusOr<std::string> Run() {
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile actual, OpenTensorFile("y.npy"));
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile expected, OpenTensorFile("r.npy"));
  std::vector<TensorPair> pairs = PairByName(actual.tensors, expected.tensors);
  const std::optional<Tensor> copy = pairs[0].actual;
  TensorPair pair{.name = "again", .actual = copy, .bound = std::nullopt};
  TENSORCMP_ASSIGN_OR_RETURN(pair.expected, Reshape(expected.tensors[0], {5}));
  pair.options.emplace().set_rule(v1::RULE_EXACT);
  pairs.push_back(pair);
  TENSORCMP_ASSIGN_OR_RETURN(const Report report,
                             MakeLocalClient(MakeCpuBackend(1))->Compare(pairs));
  return TextReport(report);
}

}  // namespace
}  // namespace tensorcmp

int main() { std::cout << tensorcmp::Run().value_or("ERROR"); }
