"""Copies one of our tensors into a framework's."""

import importlib
import math
from typing import Any

from . import _native
from ._operand import framework_dtype


def to_numpy(tensor: _native.Tensor) -> Any:
    numpy, dtype = importlib.import_module("numpy"), framework_dtype(tensor.dtype)
    is_builtin = hasattr(numpy, dtype) or dtype == "bool"
    owner = numpy if is_builtin else importlib.import_module("ml_dtypes")
    own = bool if dtype == "bool" else getattr(owner, dtype)
    return numpy.frombuffer(_native.element_bytes(tensor, 0, math.prod(tensor.shape)), own).reshape(
        tensor.shape
    )


def to_torch(tensor: _native.Tensor) -> Any:
    torch, dtype = importlib.import_module("torch"), framework_dtype(tensor.dtype)
    if not hasattr(torch, dtype) or dtype.endswith("int4"):
        raise _native.InvalidArgumentError(f"PyTorch cannot compute with {dtype}")
    own, data = getattr(torch, dtype), _native.element_bytes(tensor, 0, math.prod(tensor.shape))
    flat = torch.frombuffer(data, dtype=own) if data else torch.empty(0, dtype=own)
    return flat.reshape(tensor.shape)
