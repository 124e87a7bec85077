"""Describes a tensor of any framework in the form that the native module takes."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native

Dims = Sequence[int]
_SPECIAL_NAMES = {"float8_e8m0fnu": "f8e8m0", "float4_e2m1fn": "f4e2m1"}
_SPECIAL_NAMES |= {"float6_e2m3fn": "f6e2m3", "float6_e3m2fn": "f6e3m2"}


class Operand(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    byte_strides: Dims  # These are empty if it is dense and row-major.
    device: str
    tensor: _native.Tensor | None  # It is None on PyTorch's meta device, which has no data.

    def strides(self) -> tuple[int, ...]:
        """Returns the strides in elements."""
        if self.byte_strides:
            return tuple(stride // size_of(self.dtype) for stride in self.byte_strides)
        strides = [1]
        for size in reversed(self.shape):
            strides.insert(0, strides[0] * max(size, 1))
        return tuple(strides[1:])

    def with_tensor(self, tensor: _native.Tensor) -> "Operand":
        """Returns an operand for another view of the same memory."""
        return Operand(tensor.dtype, tuple(tensor.shape), (), self.device, tensor)


class Pair(NamedTuple):
    name: str
    actual: _native.Tensor | None
    expected: _native.Tensor | None
    bound: _native.Tensor | None = None
    options: dict[str, Any] | None = None  # These replace the call's.
    baseline: _native.Tensor | None = None
    mask: _native.Tensor | None = None


def size_of(dtype: str) -> int:
    return _native.TYPES[dtype][0]


@functools.lru_cache(maxsize=256)
def tensorcmp_dtype(dtype: Any) -> str:
    """Returns our name for a framework's type or type name, such as f8e5m2 for float8_e5m2."""
    theirs = str(getattr(dtype, "name", getattr(dtype, "__name__", dtype))).removeprefix("torch.")
    ours = _SPECIAL_NAMES.get(theirs, theirs)
    for word, letter in (("float", "f"), ("uint", "u"), ("int", "i"), ("complex", "c"), ("_", "")):
        ours = ours.replace(word, letter)
    if ours not in _native.TYPES:
        known = ", ".join(_native.TYPES)
        raise TypeError(f"the type {theirs} is not supported; the types are {known}")
    return ours


def framework_dtype(dtype: str) -> str:
    """Returns the name that NumPy, ml_dtypes and PyTorch have for one of our types."""
    for theirs, ours in _SPECIAL_NAMES.items():
        if ours == dtype:
            return theirs
    words = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}
    return re.sub(r"^([a-z]+)(\d+)(e?)", lambda m: words[m[1]] + m[2] + (m[3] and "_e"), dtype)


def on_host(dtype: str, shape: Dims, byte_strides: Dims, address: int, owner: object) -> Operand:
    shape = tuple(shape)
    tensor = _native.Tensor.on_host(dtype, shape, byte_strides, address, owner)
    return Operand(dtype, shape, byte_strides, "cpu", tensor)


def on_gpu(
    dtype: str, shape: Dims, byte_strides: Dims, address: int, owner: object, stream: int | None
) -> Operand:
    """A comparison first waits for `stream`, or for the whole GPU if it is None."""
    shape = tuple(shape)
    tensor = _native.Tensor.on_gpu(dtype, shape, byte_strides, address, owner, stream)
    device = f"cuda:{tensor.gpu}" if tensor.gpu >= 0 else "cpu"
    return Operand(dtype, shape, byte_strides, device, tensor)
