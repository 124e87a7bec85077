// Wraps memory that Python objects own as tensors.
#include <dlpack/dlpack.h>

#include <bit>

#include "client/formats/tensor_file.h"
#include "client/lib/generate.h"
#include "client/lib/job.h"
#include "client/lib/rearrange.h"
#include "client/python/native/bindings.h"

namespace tensorcmp::python {
namespace {

View MakeView(std::string_view type, Dims shape, Dims byte_strides, uintptr_t address,
              nb::object owner) {
  return {OrRaise(ParseType(type)), std::move(shape), std::bit_cast<const void*>(address),
          std::move(byte_strides), LeaseObject(std::move(owner))};
}

Tensor OnHost(std::string_view type, Dims shape, Dims byte_strides, uintptr_t address,
              nb::object owner) {
  return OrRaise(ViewHostTensor(
      MakeView(type, std::move(shape), std::move(byte_strides), address, std::move(owner))));
}

Tensor OnGpu(std::string_view type, Dims shape, Dims byte_strides, uintptr_t address,
             nb::object owner, std::optional<uintptr_t> stream) {
  View view = MakeView(type, std::move(shape), std::move(byte_strides), address, std::move(owner));
  // A driver call may wait for a host callback that needs the GIL.
  return OrRaise([&] {
    const WithoutGil released;
    return stream ? ViewGpuTensor(std::move(view), std::bit_cast<GpuStream>(*stream))
                  : ViewGpuTensor(std::move(view));
  }());
}

Tensor WithScale(Tensor tensor, Tensor scale, std::optional<Tensor> zero_point,
                 std::optional<int> axis, Dims block, double global_scale) {
  tensor.quantization = std::make_shared<Quantization>(Quantization{
      std::move(scale), std::move(zero_point), {axis, std::move(block)}, global_scale});
  return tensor;
}

Tensor AsType(const Tensor& tensor, std::string_view type) {
  return OrRaise(Reinterpret(tensor, OrRaise(ParseType(type))));
}

Tensor Copy(const Tensor& tensor) {
  return OrRaise([&] {
    const WithoutGil released;
    return CopyToHost(tensor);
  }());
}

// Returns the named tensors, the notes, the files that were read, and the format.
nb::tuple ReadFile(const nb::bytes& path, const std::optional<std::string>& type,
                   std::optional<Dims> shape) {
  FileHints hints{.shape = std::move(shape)};
  if (type) hints.type = OrRaise(ParseType(*type));
  const TensorFile file = OrRaise([&, own = PathOf(path)] {
    const WithoutGil released;
    return OpenTensorFile(own, hints);
  }());
  nb::list named, notes, parts;
  for (const Tensor& tensor : file.tensors)
    named.append(nb::make_tuple(AsUtf8(tensor.name), tensor));
  for (const std::string& note : file.notes) notes.append(Printable(note));
  for (const std::string& part : file.parts) parts.append(nb::bytes(part.data(), part.size()));
  return nb::make_tuple(named, notes, parts, file.format);
}

Tensor GenerateInput(std::string_view text, uint64_t seed) {
  return Generate(OrRaise(ParseInputSpec(text)), seed);
}

void WriteFile(const nb::bytes& path, const NamedTensors& named) {
  OrRaise([tensors = WithNames(named), own = PathOf(path)] {
    const WithoutGil released;
    return WriteSafetensors(own, tensors);
  }());
}

// Returns the name that NumPy and ml_dtypes have for the type.
std::string DlpackTypeName(DLDataType type) {
  if (type.lanes != 1) return absl::StrCat("a vector of ", type.lanes, " lanes");
  // Producers differ in whether they pack these.
  if (type.bits < 8) return absl::StrCat("of ", type.bits, " bits through DLPack");
  if (type.code == kDLInt) return absl::StrCat("int", type.bits);
  if (type.code == kDLUInt) return absl::StrCat("uint", type.bits);
  if (type.code == kDLFloat) return absl::StrCat("float", type.bits);
  if (type.code == kDLBfloat) return absl::StrCat("bfloat", type.bits);
  if (type.code == kDLComplex) return absl::StrCat("complex", type.bits);
  if (type.code == kDLBool) return type.bits == 8 ? "bool" : absl::StrCat("bool", type.bits);
  if (type.code == kDLFloat8_e4m3fn) return "float8_e4m3fn";
  if (type.code == kDLFloat8_e5m2) return "float8_e5m2";
  if (type.code == kDLFloat8_e4m3fnuz) return "float8_e4m3fnuz";
  if (type.code == kDLFloat8_e5m2fnuz) return "float8_e5m2fnuz";
  if (type.code == kDLFloat8_e4m3b11fnuz) return "float8_e4m3b11fnuz";
  if (type.code == kDLFloat8_e8m0fnu) return "float8_e8m0fnu";
  return absl::StrCat("DLPack type ", type.code, " of ", type.bits, " bits");
}

// The capsule is not consumed, so it keeps the memory alive and frees it in the end.
nb::tuple ReadDlpack(const nb::capsule& capsule) {
  const std::string_view name = capsule.name() != nullptr ? capsule.name() : "";
  const DLTensor* tensor = nullptr;
  if (name == "dltensor") {
    tensor = &static_cast<const DLManagedTensor*>(capsule.data())->dl_tensor;
  } else if (name == "dltensor_versioned") {
    const auto* managed = static_cast<const DLManagedTensorVersioned*>(capsule.data());
    if (managed->version.major == DLPACK_MAJOR_VERSION) tensor = &managed->dl_tensor;
  }
  if (tensor == nullptr) Raise(Invalid("it is not an unused capsule of DLPack 0 or 1"));
  const int strided = tensor->strides != nullptr ? tensor->ndim : 0;
  return nb::make_tuple(DlpackTypeName(tensor->dtype),
                        Dims(tensor->shape, tensor->shape + tensor->ndim),
                        Dims(tensor->strides, tensor->strides + strided),
                        reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset);
}

// `array` must support the buffer protocol, and with PyBUF_SIMPLE be dense.
template <int kFlags>
uintptr_t AddressOf(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, kFlags) != 0) nb::raise_python_error();
  const auto address = reinterpret_cast<uintptr_t>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

}  // namespace

Lease LeaseObject(nb::object owner) {
  return {owner.release().ptr(), [](PyObject* object) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(object);
          }};
}

void BindTensors(nb::module_& module) {
  nb::dict types;
  for (const TypeInfo& info : kTypes) {
    types[info.name] = nb::make_tuple(SizeBytes(info.type), info.default_rtol, info.default_atol);
  }
  module.attr("TYPES") = types;
  nb::class_<Tensor>(module, "Tensor")
      .def_static("on_host", OnHost)
      .def_static("on_gpu", OnGpu, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg().none())
      .def("with_scale", WithScale, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("as_type", AsType)
      .def("copy_to_host", Copy)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return Info(Unpacked(tensor.type)).name; })
      .def_prop_ro("has_scale", [](const Tensor& tensor) { return tensor.quantization != nullptr; })
      .def_ro("shape", &Tensor::shape)
      .def_prop_ro("gpu", [](const Tensor& tensor) {
        return tensor.source ? tensor.source->memory().gpu : -1;
      });
  module.def("read_file", ReadFile, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("generate", GenerateInput);
  module.def("write_safetensors", WriteFile);
  module.def("read_dlpack", ReadDlpack);
  module.def("address_of", AddressOf<PyBUF_SIMPLE>);
  module.def("strided_address_of", AddressOf<PyBUF_STRIDES>);
}

}  // namespace tensorcmp::python
