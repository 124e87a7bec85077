"""Handles NumPy's masked arrays. Both sides must hide the same elements, which are left out."""

import sys
from dataclasses import dataclass
from typing import Any

from ._operand import Pair
from ._readers import has_hidden_elements, read


class Masked:
    """Holds values of any kind, and a NumPy array that is true where they are hidden."""

    def __init__(self, data: Any, mask: Any) -> None:
        self.data, self.mask = data, mask


def mask_name(name: str) -> str:
    return f"{name}.mask"


def mask_of(value: Any) -> Any:
    """Returns the value's mask, or None if it hides nothing."""
    return value.mask if isinstance(value, Masked) or has_hidden_elements(value) else None


@dataclass
class Unmasked:
    actual: Any
    expected: Any
    shown: Any = None  # This is true where both sides show their element.
    difference: Pair | None = None  # This failing pair is set if the sides' masks differ.

    def combined_with(self, mask: Any) -> Any:
        """Returns where elements count under both the arrays' masks and the caller's."""
        if self.shown is None or mask is None:
            return mask if self.shown is None else self.shown
        if has_hidden_elements(mask):
            return mask  # It is refused when it is read.
        return sys.modules["numpy"].where(self.shown, mask, False)


def unmask(name: str, actual: Any, expected: Any) -> Unmasked:
    left, right = mask_of(actual), mask_of(expected)
    actual = actual if left is None else actual.data
    result = Unmasked(actual, expected if right is None else expected.data)
    if left is None and right is None:
        return result
    numpy = sys.modules["numpy"]
    left = numpy.zeros_like(right) if left is None else left
    right = numpy.zeros_like(left) if right is None else right
    if read(result.expected, f"tensor {name!r}: expected").shape != left.shape:
        return result  # The pair fails by its shapes.
    result.shown = numpy.asarray(~(left | right))
    if not numpy.array_equal(left, right):
        sides = (read(numpy.asarray(side), name).tensor for side in (left, right))
        result.difference = Pair(mask_name(name), next(sides), next(sides), None, {"rule": "exact"})
    return result
