"""Generates seeded inputs, with the bytes that `tensorcmp generate` writes."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._native import InvalidArgumentError
from ._operand import framework_dtype, tensorcmp_dtype

Inputs = Mapping[str, str | tuple[Any, Sequence[int]] | tuple[Any, Sequence[int], str]]


def generate(inputs: Inputs, seed: int = 0, *, framework: str = "numpy") -> dict[str, Any]:
    """Makes random tensors, the same for a seed on every machine.

    Args:
        inputs: By name, a text as for the command's --input, such as "f32:2,3" or
            "i64:1,16:uniform:0,999", or a tuple of a type, a shape and perhaps a recipe.
        seed: From 0 to 2**64 - 1.
        framework: "numpy" or "torch". With NumPy, bf16 and the narrower types need ml_dtypes.
    """
    if framework not in _CONVERTERS:
        raise InvalidArgumentError(f"framework is {framework!r}; it must be 'numpy' or 'torch'")
    if not 0 <= seed < 2**64:
        raise InvalidArgumentError(f"the seed is {seed}; it must be from 0 to 2**64 - 1")
    tensors = {}
    for name, form in inputs.items():
        if not isinstance(form, str):
            shape = ",".join(map(str, form[1]))
            form = ":".join([tensorcmp_dtype(form[0]), f"({shape})", *form[2:]])
        _, dtype, sizes, data = _native.generate(f"{name}={form}", seed)
        tensors[name] = _CONVERTERS[framework](framework_dtype(dtype), data).reshape(sizes)
    return tensors


def _to_numpy(dtype: str, data: bytearray) -> Any:
    numpy = importlib.import_module("numpy")
    is_builtin = hasattr(numpy, dtype) or dtype == "bool"
    owner = numpy if is_builtin else importlib.import_module("ml_dtypes")
    return numpy.frombuffer(data, bool if dtype == "bool" else getattr(owner, dtype))


def _to_torch(dtype: str, data: bytearray) -> Any:
    torch = importlib.import_module("torch")
    if not hasattr(torch, dtype) or dtype.endswith("int4"):
        raise InvalidArgumentError(f"PyTorch cannot compute with {dtype}")
    own = getattr(torch, dtype)
    return torch.frombuffer(data, dtype=own) if data else torch.empty(0, dtype=own)


_CONVERTERS = {"numpy": _to_numpy, "torch": _to_torch}
