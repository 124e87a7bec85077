"""Reads one plain host tensor, or a long list or dict of them, as columns with no object for each.

Anything else is left to the general readers, which also word the errors.
"""

import sys
from collections import OrderedDict
from collections.abc import Sequence
from operator import attrgetter, eq
from typing import Any, NamedTuple

from . import _native
from ._operand import tensorcmp_dtype

_MIN_TENSORS = 8
_SHAPE = attrgetter("shape")


class Columns(NamedTuple):
    """Describes dense pairs of equal shapes, with one list item for each pair."""

    counts: list[int]
    actual_dtypes: list[str]
    actual_addresses: list[int]
    expected_dtypes: list[str]
    expected_addresses: list[int]
    owners: object  # This keeps the memory alive.


class PlainPairs(NamedTuple):
    keys: Sequence[Any]
    columns: Columns
    actual: list[Any]
    expected: list[Any]


def read_single(actual: Any, expected: Any) -> Columns | None:
    """Takes two tensors of one class. It is written out, since most assertions are this small."""
    kind, torch, numpy = type(actual), sys.modules.get("torch"), sys.modules.get("numpy")
    if kind is not type(expected):
        return None
    try:
        if torch and kind is torch.Tensor:
            (left, right), count = _torch_addresses([actual, expected]), expected.numel()
        elif numpy and kind is numpy.ndarray and actual.dtype.isnative and expected.dtype.isnative:
            left, right, count = _native.address_of(actual), _native.address_of(expected), actual.size
        else:
            return None
        if not left or not right or actual.shape != expected.shape:
            return None
        types = [tensorcmp_dtype(actual.dtype)], [tensorcmp_dtype(expected.dtype)]
    # Among others, an array that is not dense has no address.
    except (TypeError, ValueError, RuntimeError, BufferError):
        return None
    return Columns([count], types[0], [left], types[1], [right], (actual, expected))


def read_plain(actual: Any, expected: Any) -> PlainPairs | None:
    kinds = {type(actual), type(expected)}
    keys: Sequence[Any]
    if kinds <= {list, tuple} and len(actual) == len(expected) >= _MIN_TENSORS:
        keys, actual, expected = range(len(expected)), list(actual), list(expected)
    elif kinds <= {dict, OrderedDict} and len(expected) >= _MIN_TENSORS:
        if actual.keys() != expected.keys():
            return None
        keys = list(expected)
        actual, expected = list(map(actual.get, keys)), list(expected.values())
    else:
        return None
    try:
        left = _read_side(actual)
        right = left and _read_side(expected)
        if not left or not right or not all(map(eq, map(_SHAPE, actual), map(_SHAPE, expected))):
            return None
    # Among others, sparse tensors have no address and nested ones no shape.
    except (TypeError, ValueError, RuntimeError):
        return None
    count = getattr(type(expected[0]), "numel", attrgetter("size"))
    return PlainPairs(keys, Columns(list(map(count, expected)), *left, *right, (actual, expected)), actual, expected)


def _read_side(tensors: list[Any]) -> tuple[list[str], list[int]] | None:
    """Returns the tensors' types and addresses, or None unless all of them are plain."""
    kinds = set(map(type, tensors))
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and kinds <= {torch.Tensor, torch.nn.Parameter}:
        addresses = _torch_addresses(tensors)
    elif numpy and kinds == {numpy.ndarray}:
        is_dense = all(map(attrgetter("flags.c_contiguous"), tensors))
        addresses = list(map(_native.address_of, tensors)) if is_dense else []
    else:
        return None
    dtypes = list(map(attrgetter("dtype"), tensors))
    names = {dtype: tensorcmp_dtype(dtype) for dtype in set(dtypes)}
    if not addresses or 0 in addresses or not all(getattr(d, "isnative", True) for d in names):
        return None
    return list(map(names.__getitem__, dtypes)), addresses


def _torch_addresses(tensors: list[Any]) -> list[int]:
    """Returns each tensor's address, or 0 if it is not plain."""
    return [
        tensor.data_ptr()
        if tensor.is_cpu
        and tensor.is_contiguous()
        and not tensor.is_neg()
        and not tensor.is_conj()
        # A storage that was resized to nothing leaves only the offset as the address.
        and (tensor.storage_offset() == 0 or tensor.untyped_storage().nbytes() > 0)
        else 0
        for tensor in tensors
    ]
