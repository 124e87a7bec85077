"""Copies a nest of tensors, so that whoever made it can no longer change it."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from ._masked import mask_of
from ._pairs import tensor_of
from ._trees import children


def copy_nest(value: Any) -> Any:
    """The copy pairs up as the value would. Its tensors are in host memory."""
    if value is None or isinstance(value, bool | int | float | complex):
        return value
    if mask_of(value) is not None:
        return value.copy()
    if (inside := children(value)) is None:
        return tensor_of(value, "", "actual").copy_to_host()
    kind, items = inside[0], {key: copy_nest(item) for key, item in inside[1].items()}
    if kind is Mapping:
        return items
    if kind is Sequence:
        # Only lists and tuples of numbers count as one tensor.
        return (list if isinstance(value, list | tuple) else deque)(items.values())
    result = copy.copy(value)
    for field, item in items.items():
        object.__setattr__(result, field, item)  # The dataclass may be frozen.
    return result
