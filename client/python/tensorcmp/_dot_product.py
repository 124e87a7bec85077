"""Works out what the dot-product rule needs, with the operands' own framework."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ._native import InvalidArgumentError
from ._operand import tensorcmp_dtype
from ._readers import is_instance, type_name


def make_reference(
    operation: Callable[..., Any], operands: Sequence[Any], ks: int | None
) -> tuple[Any, Any, int]:
    """Returns the expected tensor, the bound and the number of products in each sum."""
    if not callable(operation):
        raise TypeError(f"operation must be a function such as torch.matmul, not {operation!r}")
    if not any(map(_is_tensor, operands)):
        raise TypeError("give the operation's tensors as operands, after the operation")
    with _allow_f64(operands):
        wide = [_to_f64(operand) if _is_tensor(operand) else operand for operand in operands]

        def run(change: Callable[[Any], Any]) -> Any:
            return operation(*(change(item) if _is_tensor(item) else item for item in wide))

        expected, bound = run(lambda tensor: tensor), run(abs)
        if not hasattr(expected, "dtype") or tensorcmp_dtype(expected.dtype) != "f64":
            found = getattr(expected, "dtype", type_name(expected))
            raise InvalidArgumentError(
                f"the operation made {found} of f64 operands; it must return one f64 tensor"
            )
        # The allowance is for the two runs' own rounding.
        if (abs(expected) > bound * (1 + 1e-9)).any():
            raise InvalidArgumentError(
                "the operation is not a sum of products of its operands, since their absolute "
                "values give less; pass every tensor that it uses, and subtract nothing"
            )
        return expected, bound, _count_products(run(_ones)) if ks is None else ks


def _is_tensor(value: Any) -> bool:
    """Excludes NumPy integers, which are more likely strides or axes."""
    has_elements = hasattr(value, "dtype") and hasattr(value, "shape")
    return has_elements and not is_instance(value, "numpy", "integer")


def _allow_f64(operands: Sequence[Any]) -> contextlib.AbstractContextManager[Any]:
    """Enables f64 in JAX, which would otherwise compute in f32."""
    if not any(is_instance(operand, "jax", "Array") for operand in operands):
        return contextlib.nullcontext()
    jax = sys.modules["jax"]
    home = jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")
    scope: contextlib.AbstractContextManager[Any] = home.enable_x64(True)
    return scope


def _to_f64(tensor: Any) -> Any:
    if tensorcmp_dtype(tensor.dtype).startswith("c"):
        raise TypeError("the dot-product rule has no meaning for complex operands")
    if is_instance(tensor, "torch", "Tensor"):
        return tensor.detach().double()
    return tensor.astype("float64")


def _ones(tensor: Any) -> Any:
    """Returns ones, or zeros for a tensor of zeros, so that a zero bias does not count."""
    is_set = tensor != 0
    return _to_f64(is_set | is_set.any())


def _count_products(sums_of_ones: Any) -> int:
    most = float(sums_of_ones.max()) if 0 not in sums_of_ones.shape else 0.0
    if not abs(most - round(most)) < 1e-6:
        raise InvalidArgumentError("the operation scales its products, so give ks, their number")
    return max(round(most), 1)
