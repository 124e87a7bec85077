// Makes tensors whose elements Python supplies a range at a time, and joins tensors from pieces.
#include "client/lib/pieces.h"

#include "client/python/native/bindings.h"
#include "core/sources/unpacked.h"

namespace tensorcmp::python {
namespace {

// Calls read(first, count), on any thread, for a dense u8 tensor of those elements' bytes.
class CallbackSource final : public Source {
 public:
  CallbackSource(DType type, const nb::object& read)
      : type_(type), read_(read.ptr()), lease_(LeaseObject(read)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    Tensor bytes;
    {
      const nb::gil_scoped_acquire gil;
      try {
        bytes = nb::cast<Tensor>(read_(first, count));
      } catch (const std::exception& error) {
        return absl::InternalError(error.what());
      }
    }
    if (bytes.type != DType::kU8 || bytes.size_bytes() != SizeBytes(type_, count)) {
      return absl::InternalError("its reader gave another number of bytes");
    }
    return ReadOnHost(*bytes.source, DType::kU8, 0, bytes.size_bytes());
  }

 private:
  DType type_;
  nb::handle read_;
  Lease lease_;
};

Tensor FromReader(std::string name, std::string_view type_name, Dims shape,
                  const nb::object& read) {
  const DType type = OrRaise(ParseType(type_name));
  OrRaise(ElementCount(shape));
  return {std::move(name), type, std::move(shape), std::make_shared<CallbackSource>(type, read)};
}

Tensor JoinPieces(const std::vector<std::tuple<Tensor, Dims>>& placed, const Dims& shape) {
  std::vector<TensorPiece> pieces;
  pieces.reserve(placed.size());
  for (const auto& [tensor, offset] : placed) pieces.push_back({tensor, offset});
  return OrRaise(Join(std::move(pieces), shape));
}

// Returns some of the elements, with a byte for each one of a packed type.
nb::object ElementBytes(const Tensor& tensor, int64_t first, int64_t count) {
  OrRaise(tensor.fault);
  if (first < 0 || count < 0 || count > CountOf(tensor.shape) - first)
    Raise(Invalid("it has no such elements"));
  const Bytes bytes = OrRaise([&]() -> absl::StatusOr<Bytes> {
    const WithoutGil released;
    if (tensor.wait) TENSORCMP_RETURN_IF_ERROR(tensor.wait());
    return count > 0 ? UnpackedSource(*tensor.source, tensor.type).Read(first, count) : Bytes{};
  }());
  const auto array = nb::steal(PyByteArray_FromStringAndSize(
      reinterpret_cast<const char*>(bytes.data), SizeBytes(Unpacked(tensor.type), count)));
  if (!array) nb::raise_python_error();
  return array;
}

}  // namespace

void BindPieces(nb::module_& module) {
  module.def("from_reader", FromReader);
  module.def("join", JoinPieces);
  module.def("sum_of", [](std::vector<Tensor> terms) { return OrRaise(SumOf(std::move(terms))); });
  module.def("replicated",
             [](std::vector<Tensor> copies) { return OrRaise(Replicated(std::move(copies))); });
  module.def("element_bytes", ElementBytes);
}

}  // namespace tensorcmp::python
