"""Finds the memory of each kind of tensor. It imports no framework, since the caller has."""

import sys
from typing import Any

from . import _native
from ._buffers import is_buffer, read_buffer
from ._loading import FileTensor
from ._numbers import flatten, read_numbers
from ._operand import Operand, on_gpu, on_host, size_of, tensorcmp_dtype
from ._quantized import Quantized
from ._sparse import read_sparse
from ._transforms import unwrap

_DLPACK_CUDA = (2, 13)  # These are plain and managed CUDA memory.
_DLPACK_DEVICES = (1, 3, *_DLPACK_CUDA)  # The first two are plain and pinned host memory.
_LEGACY_STREAM = 1
_TYPESTR_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}


class DistributedTensorError(TypeError):
    """Only a call that all the ranks make together can read a DTensor."""


def is_instance(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_dtensor(value: object) -> bool:
    return is_instance(value, "torch.distributed.tensor", "DTensor")


def is_in_cuda(tensor: Any) -> bool:
    """PyTorch gives AMD's GPUs the same name."""
    return tensor.is_cuda and sys.modules["torch"].version.hip is None


def current_stream(gpu: int) -> int:
    """Returns PyTorch's."""
    return int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream)


def has_hidden_elements(value: Any) -> bool:
    """Returns whether it is one of NumPy's masked arrays, and its mask is true anywhere."""
    is_masked = is_instance(value, "numpy.ma", "MaskedArray")
    return is_masked and value.dtype.names is None and bool(value.mask.any())


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def read(value: Any, label: str) -> Operand:
    """`label` says where the value is, for errors."""
    try:
        return _read(value)
    except (TypeError, _native.Error) as error:
        kind = (
            type(error) if isinstance(error, _native.Error | DistributedTensorError) else TypeError
        )
        raise kind(f"{label}: {error}") from None


def _read(value: Any) -> Operand:
    if isinstance(value, Quantized):
        return _read_quantized(value)
    if isinstance(value, FileTensor):
        value = value.native
    if isinstance(value, _native.Tensor):
        return Operand(value.dtype, tuple(value.shape), (), "cpu", value)
    if is_instance(value, "torch", "Tensor"):
        return _read_torch_plainly(value)
    if is_instance(value, "numpy", "ndarray"):
        return _read_numpy(value)
    if is_instance(value, "numpy", "generic"):
        return _read_numpy(value.__array__())
    if is_instance(value, "jax", "Array"):
        return _read_jax(value)
    if "sparse" in type(value).__module__.split("."):
        raise TypeError(f"{type_name(value)} is sparse, which is not supported; make it dense")
    if is_instance(value, "cupy", "ndarray"):
        with value.device:  # CuPy orders the export after the current GPU's stream.
            return _read_dlpack(value)
    if hasattr(value, "__dlpack__"):
        return _read_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        return _read_cuda_array(value)
    if hasattr(value, "__array__"):
        return _read_numpy(value.__array__())
    if is_buffer(value):
        return read_buffer(value)
    if numbers := flatten(value):
        return read_numbers(*numbers)
    raise TypeError(
        f"{type_name(value)} is not a number or a tensor with __dlpack__, "
        "__cuda_array_interface__, __array__ or the buffer protocol"
    )


def _values_of(operand: Operand, as_type: str | None = None) -> _native.Tensor:
    if operand.tensor is None:
        raise TypeError("it is on the meta device, and so has no values")
    if as_type is None or as_type == operand.dtype:
        return operand.tensor
    return operand.tensor.as_type(as_type)


def _read_quantized(value: Quantized) -> Operand:
    stored = _read(value.values)
    tensor = _values_of(stored, value.unpack and f"{value.unpack}x2").with_scale(
        _values_of(_read(value.scale), value.scale_dtype and tensorcmp_dtype(value.scale_dtype)),
        None if value.zero_point is None else _values_of(_read(value.zero_point)),
        value.axis,
        value.block,
        value.global_scale,
    )
    return stored.with_tensor(tensor)


def _read_torch_quantized(tensor: Any) -> Operand:
    if str(tensor.dtype) not in ("torch.qint8", "torch.quint8", "torch.qint32"):
        raise TypeError(f"the type {tensor.dtype} is not supported; call dequantize()")
    if "per_tensor" in str(tensor.qscheme()):
        return _read(Quantized(tensor.int_repr(), tensor.q_scale(), tensor.q_zero_point()))
    scales, zero_points = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
    axis = tensor.q_per_channel_axis()
    return _read(Quantized(tensor.int_repr(), scales, zero_points, axis=axis))


def _read_torch_plainly(tensor: Any) -> Operand:
    """Under torch.func, whatever is made from a tensor would be wrapped, and have no memory."""
    with sys.modules["torch"]._C._DisableFuncTorch():
        return _read_torch(*unwrap(tensor))


# PyTorch's __dlpack__ refuses tensors that need gradients or are not on the current GPU.
def _read_torch(tensor: Any) -> Operand:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        raise TypeError("nested tensors are not supported; call unbind()")
    if is_dtensor(tensor):
        raise DistributedTensorError("only compare, assert_close and assert_matches take a DTensor")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"{type_name(tensor)} keeps its elements to itself; pass a plain tensor")
    if tensor.is_quantized:
        return _read_torch_quantized(tensor)
    if tensor.is_mkldnn:
        return _read_torch(tensor.to_dense())
    if tensor.dtype == torch.complex32:
        return _read_torch(tensor.to(torch.complex64))
    if tensor.layout != torch.strided:
        return read_sparse(tensor)
    if str(tensor.dtype) == "torch.float4_e2m1fn_x2":  # It counts a byte as one element.
        stored = _read_torch(tensor.view(torch.uint8))
        return stored.with_tensor(_values_of(stored, "f4e2m1x2"))
    dtype, device = tensorcmp_dtype(tensor.dtype), tensor.device
    if device.type == "meta":
        strides = [stride * size_of(dtype) for stride in tensor.stride()]
        return Operand(dtype, tuple(tensor.shape), strides, "meta", None)
    is_cuda = is_in_cuda(tensor)
    if tensor.is_neg() or tensor.is_conj():
        tensor = tensor.resolve_neg().resolve_conj()
    if not is_cuda and device.type != "cpu":
        tensor = tensor.cpu()
    strides = [stride * size_of(dtype) for stride in tensor.stride()]
    # A storage that was resized to nothing leaves only the offset as the address.
    is_freed = tensor.storage_offset() > 0 and tensor.untyped_storage().nbytes() == 0
    view = (dtype, tensor.shape, strides, 0 if is_freed else tensor.data_ptr(), tensor)
    operand = on_gpu(*view, current_stream(device.index)) if is_cuda else on_host(*view)
    return operand if device.type == "cpu" else operand._replace(device=str(device))


# NumPy's __dlpack__ refuses the types of ml_dtypes, and strides that are not whole elements.
def _read_numpy(array: Any) -> Operand:
    dtype = tensorcmp_dtype(array.dtype)
    if has_hidden_elements(array):
        raise TypeError("only actual and expected may be masked arrays; call filled()")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return on_host(dtype, array.shape, array.strides, array.__array_interface__["data"][0], array)


def _read_jax(array: Any) -> Operand:
    # DLPack does not take these types.
    is_narrow = tensorcmp_dtype(array.dtype) in ("f4e2m1", "f6e2m3", "f6e3m2", "i4", "u4")
    if is_instance(array, "jax.core", "Tracer"):
        raise TypeError("a JAX tracer has no values yet; compare outside jit, grad and vmap")
    array.block_until_ready()
    is_simple = not is_narrow and len(array.devices()) == 1
    if is_simple and array.__dlpack_device__()[0] in _DLPACK_DEVICES:
        return _read_dlpack(array)
    return _read_numpy(array.__array__())


def _read_dlpack(value: Any) -> Operand:
    kind, number = value.__dlpack_device__()
    if kind not in _DLPACK_DEVICES:
        raise TypeError(f"DLPack's device type {int(kind)} is not supported; copy it to the host")
    is_cuda = kind in _DLPACK_CUDA
    # The producer makes this stream wait for its work.
    arguments = {"stream": _LEGACY_STREAM} if is_cuda else {}
    try:
        capsule = value.__dlpack__(**arguments, max_version=(1, 1))
    except TypeError:
        capsule = value.__dlpack__(**arguments)
    name, shape, strides, address = _native.read_dlpack(capsule)
    dtype = tensorcmp_dtype(name)
    byte_strides = [stride * size_of(dtype) for stride in strides]
    view = (dtype, shape, byte_strides, address, (capsule, value))
    if not is_cuda:
        return on_host(*view)
    return on_gpu(*view, _LEGACY_STREAM)._replace(device=f"cuda:{number}")


def _read_cuda_array(value: Any) -> Operand:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("a __cuda_array_interface__ with a mask is not supported")
    typestr = interface["typestr"]
    kind = _TYPESTR_KINDS.get(typestr[1])
    if kind is None or typestr[0] == ">":
        raise TypeError(f"the typestr {typestr!r} is not supported; offer __dlpack__ as well")
    dtype = tensorcmp_dtype(kind if typestr[1:] == "b1" else f"{kind}{8 * int(typestr[2:])}")
    strides, address = tuple(interface.get("strides") or ()), interface["data"][0]
    return on_gpu(dtype, interface["shape"], strides, address, value, interface.get("stream"))
