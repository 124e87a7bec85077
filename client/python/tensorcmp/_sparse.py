"""Presents one of PyTorch's sparse tensors as a dense one, a range at a time."""

import math
import sys
from typing import Any

from . import _native
from ._operand import Operand, on_host, size_of, tensorcmp_dtype

_MAX_ELEMENTS = 2**32


def read_sparse(tensor: Any) -> Operand:
    torch = sys.modules["torch"]
    dtype, shape = tensorcmp_dtype(tensor.dtype), tuple(tensor.shape)
    if tensor.is_meta:
        return Operand(dtype, shape, (), "meta", None)
    if math.prod(shape) > _MAX_ELEMENTS:
        raise _native.InvalidArgumentError(
            "a sparse tensor may stand for 2^32 elements at most; compare its indices and values"
        )
    coo = tensor.detach().cpu().to_sparse_coo().coalesce()
    # Each place holds a row of elements if the last axes are dense.
    row, size = math.prod(shape[coo.sparse_dim() :]), size_of(dtype)
    places = torch.zeros(coo.values().shape[0], dtype=torch.int64, device="cpu")
    for index, length in zip(coo.indices(), shape, strict=False):
        if len(index) > 0 and not 0 <= index.min() <= index.max() < length:
            raise _native.InvalidArgumentError("it has an index outside its shape")
        places = places * length + index
    values = coo.values().resolve_conj().resolve_neg().contiguous().view(-1).view(torch.uint8)
    rows = values.view(len(places), row * size)

    def read(first: int, count: int) -> _native.Tensor | None:
        start, stop = first // row, -(-(first + count) // row)
        with torch._C._DisableFuncTorch():
            low, high = torch.searchsorted(places, places.new_tensor([start, stop]))
            dense = rows.new_zeros(stop - start, row * size)
            dense[places[low:high] - start] = rows[low:high]
        address = dense.data_ptr() + first % row * size
        return on_host("u8", (count * size,), (), address, dense).tensor

    return Operand(
        dtype, shape, (), str(tensor.device), _native.from_reader("", dtype, shape, read)
    )
