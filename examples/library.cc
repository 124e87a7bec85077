// library_example [SERVER]: compares two vectors with the C++ library, and prints the report.
#include <iostream>
#include <vector>

#include "client/lib/client.h"
#include "client/report/report.h"

namespace {

absl::StatusOr<tensorcmp::Report> Compare(tensorcmp::Client& client) {
  using tensorcmp::DType;
  const std::vector<float> output = {1, 2, 3.001F, 4};
  const std::vector<double> reference = {1, 2, 3, 4};

  tensorcmp::TensorPair pair{.name = "y"};
  TENSORCMP_ASSIGN_OR_RETURN(pair.actual,
                             ViewTensor(DType::kF32, {2, 2}, std::as_bytes(std::span(output))));
  TENSORCMP_ASSIGN_OR_RETURN(pair.expected,
                             ViewTensor(DType::kF64, {2, 2}, std::as_bytes(std::span(reference))));
  tensorcmp::v1::Options options;
  options.set_rtol(1e-3);
  options.add_require("cosine>=0.9999");
  return client.Compare({&pair, 1}, options);
}

}  // namespace

int main(int argc, char** argv) {
  const auto client =
      argc > 1 ? tensorcmp::MakeRemoteClient(argv[1]) : tensorcmp::MakeLocalClient();
  const absl::StatusOr<tensorcmp::Report> report = Compare(*client);
  if (!report.ok()) {
    std::cerr << report.status().message() << '\n';
    return 2;
  }
  std::cout << tensorcmp::TextReport(*report);
  return report->verdict() == tensorcmp::v1::VERDICT_PASS ? 0 : 1;
}
