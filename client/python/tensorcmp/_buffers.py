"""Reads objects that offer only the buffer protocol, such as array.array and ctypes' arrays."""

from typing import Any

from . import _native
from ._operand import Operand, on_host, tensorcmp_dtype

_KINDS = dict.fromkeys("bhilqn", "int") | dict.fromkeys("BHILQNc", "uint")
_KINDS |= dict.fromkeys("efd", "float") | dict.fromkeys(["Zf", "Zd", "F", "D"], "complex")


def is_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


def read_buffer(value: Any) -> Operand:
    view = memoryview(value)
    code = view.format.lstrip("@=<>!")
    if code != "?" and code not in _KINDS:
        raise TypeError(f"the buffer's format {view.format!r} is not supported")
    dtype = "bool" if code == "?" else tensorcmp_dtype(f"{_KINDS[code]}{8 * view.itemsize}")
    shape, strides = view.shape or (), view.strides or ()
    if view.format[0] in ">!":
        part = view.itemsize // (2 if _KINDS.get(code) == "complex" else 1)
        stored, swapped = view.tobytes(), bytearray(view.nbytes)
        for byte in range(part):
            swapped[byte::part] = stored[part - 1 - byte :: part]
        view, strides = memoryview(swapped), ()
    return on_host(dtype, shape, strides, _native.strided_address_of(view), view)
