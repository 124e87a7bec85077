"""Generates seeded inputs, with the bytes that `tensorcmp generate` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._arrays import to_numpy, to_torch
from ._native import InvalidArgumentError
from ._operand import tensorcmp_dtype

Inputs = Mapping[str, str | tuple[Any, Sequence[int]] | tuple[Any, Sequence[int], str]]
_CONVERTERS = {"numpy": to_numpy, "torch": to_torch}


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
        tensors[name] = _CONVERTERS[framework](_native.generate(f"{name}={form}", seed))
    return tensors
