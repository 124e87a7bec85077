"""Reads plain tensors, one pair or a long list or dict of them, with no object for each.

They are dense, and all in host memory or all PyTorch's on one GPU. Anything else is left to the
general readers, which also word the errors.
"""

import sys
from collections import OrderedDict
from collections.abc import Sequence
from itertools import repeat
from operator import attrgetter, eq
from typing import Any, NamedTuple

from . import _native
from ._operand import tensorcmp_dtype
from ._readers import current_stream, is_in_cuda, is_instance

_MIN_TENSORS = 8
_HOST = -1
_SHAPE = attrgetter("shape")


class Columns(NamedTuple):
    """Describes dense pairs of equal shapes, with one list item for each pair."""

    counts: list[int]
    actual_dtypes: list[str]
    actual_addresses: list[int]
    expected_dtypes: list[str]
    expected_addresses: list[int]
    stream: int | None  # It writes the tensors, and is None if they are in host memory.


class PlainPairs(NamedTuple):
    keys: Sequence[Any]
    columns: Columns
    # These keep the memory alive.
    actual: list[Any]
    expected: list[Any]


def read_single(actual: Any, expected: Any) -> tuple[int, int, int, int | None] | None:
    """Returns the addresses, the count and the stream of two plain tensors of one class."""
    kind, torch, numpy = type(actual), sys.modules.get("torch"), sys.modules.get("numpy")
    if kind is not type(expected):
        return None
    try:
        if torch and kind is torch.Tensor:
            gpu, count = expected.get_device(), expected.numel()
            left, right = _torch_address(actual, gpu), _torch_address(expected, gpu)
        elif numpy and kind is numpy.ndarray:
            gpu, count = _HOST, expected.size
            left, right = _native.address_of(actual), _native.address_of(expected)
        else:
            return None
        if not (left and right and count) or actual.shape != expected.shape:
            return None
        return left, right, count, None if gpu == _HOST else current_stream(gpu)
    # Among others, an array that is not dense has no address.
    except (TypeError, ValueError, RuntimeError, BufferError):
        return None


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
        gpu = expected[0].get_device() if is_instance(expected[0], "torch", "Tensor") else _HOST
        left = _read_side(actual, gpu)
        right = left and _read_side(expected, gpu)
        if not left or not right or not all(map(eq, map(_SHAPE, actual), map(_SHAPE, expected))):
            return None
    # Among others, sparse tensors have no address and nested ones no shape.
    except (TypeError, ValueError, RuntimeError):
        return None
    count = getattr(type(expected[0]), "numel", attrgetter("size"))
    stream = None if gpu == _HOST else current_stream(gpu)
    columns = Columns(list(map(count, expected)), *left, *right, stream)
    return PlainPairs(keys, columns, actual, expected)


def _read_side(tensors: list[Any], gpu: int) -> tuple[list[str], list[int]] | None:
    """Returns the tensors' types and addresses, or None unless all of them are plain."""
    kinds = set(map(type, tensors))
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and kinds <= {torch.Tensor, torch.nn.Parameter}:
        addresses = list(map(_torch_address, tensors, repeat(gpu)))
    elif numpy and kinds == {numpy.ndarray} and gpu == _HOST:
        is_dense = all(map(attrgetter("flags.c_contiguous"), tensors))
        addresses = list(map(_native.address_of, tensors)) if is_dense else []
    else:
        return None
    dtypes = list(map(attrgetter("dtype"), tensors))
    names = {dtype: tensorcmp_dtype(dtype) for dtype in set(dtypes)}
    if not addresses or 0 in addresses or not all(getattr(d, "isnative", True) for d in names):
        return None
    return list(map(names.__getitem__, dtypes)), addresses


def _torch_address(tensor: Any, gpu: int) -> int:
    """Returns 0 if the tensor is not plain, or lies elsewhere."""
    is_plain = (
        (tensor.is_cpu if gpu == _HOST else is_in_cuda(tensor) and tensor.get_device() == gpu)
        and tensor.is_contiguous()
        and not tensor.is_neg()
        and not tensor.is_conj()
        # A storage that was resized to nothing leaves only the offset as the address.
        and (tensor.storage_offset() == 0 or tensor.untyped_storage().nbytes() > 0)
    )
    return tensor.data_ptr() if is_plain else 0
