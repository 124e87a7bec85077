"""Reads Python's own numbers, and lists of them, as operands."""

import array
import sys
from collections.abc import Sequence
from typing import Any

from ._operand import Operand, on_host

_KINDS: tuple[type, ...] = (bool, int, float, complex)


def plain_number(value: Any) -> Any:
    """Returns the bool, int, float or complex that a Python or NumPy number equals, or None."""
    if type(value) in _KINDS:
        return value
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.number | numpy.bool_):
        value = value.item()
    return next((kind(value) for kind in _KINDS if isinstance(value, kind)), None)


def flatten(value: Any) -> tuple[list[Any], tuple[int, ...]] | None:
    """Returns the numbers and the shape of a rectangular nest of lists and tuples, or None."""
    items, shape = [value], list[int]()
    while isinstance(items[0], list | tuple):
        size = len(items[0])
        if size == 0 or len(shape) == 64:
            return None
        if any(not isinstance(item, list | tuple) or len(item) != size for item in items):
            return None
        items = [inner for item in items for inner in item]
        shape.append(size)
    return (items, tuple(shape)) if all(isinstance(item, _KINDS) for item in items) else None


def read_numbers(numbers: Sequence[Any], shape: tuple[int, ...]) -> Operand:
    """Uses the first of c128, f64, bool and a 64-bit integer that the numbers call for."""
    kinds = set(map(type, numbers))
    if any(issubclass(kind, complex) for kind in kinds):
        numbers = [part for number in numbers for part in (number.real, number.imag)]
        dtype, code = "c128", "d"
    elif any(issubclass(kind, float) for kind in kinds):
        dtype, code = "f64", "d"
    elif kinds == {bool}:
        dtype, code = "bool", "B"
    else:
        dtype, code = ("i64", "q") if max(numbers) < 2**63 else ("u64", "Q")
    try:
        buffer = array.array(code, numbers)
    except OverflowError:
        raise TypeError("integers that need more than 64 bits are not supported") from None
    return on_host(dtype, shape, (), buffer.buffer_info()[0], buffer)
