#include "client/python/native/plain.h"

#include <bit>

namespace tensorcmp::python {

PlainPairs::PlainPairs(const nb::tuple& columns) {
  const auto [counts, actual_types, actuals, expected_types, expecteds, writer] =
      nb::cast<std::tuple<nb::list, nb::list, nb::list, nb::list, nb::list, StreamNumber>>(columns);
  const auto type = [](nb::handle name) {
    return OrRaise(ParseType(nb::cast<std::string_view>(name)));
  };
  const auto data = [](nb::handle address) {
    return std::bit_cast<const std::byte*>(nb::cast<uintptr_t>(address));
  };
  stream = writer;
  pairs.resize(counts.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = {type(actual_types[i]), type(expected_types[i]), data(actuals[i]),
                data(expecteds[i]), nb::cast<int64_t>(counts[i])};
  }
}

absl::StatusOr<TensorPair> ViewPlainPair(const DensePair& pair, StreamNumber stream,
                                         const Dims& shape, const Lease& owner) {
  const auto view = [&](DType type, const std::byte* data) {
    return stream ? ViewGpuTensor({type, shape, data, {}, owner}, std::bit_cast<GpuStream>(*stream))
                  : ViewTensor(type, shape, {data, data + SizeBytes(type, pair.count)});
  };
  TENSORCMP_ASSIGN_OR_RETURN(Tensor actual, view(pair.actual_type, pair.actual));
  TENSORCMP_ASSIGN_OR_RETURN(Tensor expected, view(pair.expected_type, pair.expected));
  return TensorPair{"", std::move(actual), std::move(expected)};
}

bool SurelyPassPlainly(Client& client, std::span<const DensePair> pairs, StreamNumber stream,
                       const v1::Options& options) {
  if (!stream) return client.SurelyPasses(pairs, options);
  if (!client.address().empty()) return false;  // A server takes no verdict alone.
  std::vector<TensorPair> views;
  views.reserve(pairs.size());
  for (const DensePair& pair : pairs) {
    absl::StatusOr<TensorPair> view = ViewPlainPair(pair, stream, {pair.count});
    if (!view.ok()) return false;
    views.push_back(*std::move(view));
  }
  return client.SurelyPasses(views, options, {});
}

}  // namespace tensorcmp::python
