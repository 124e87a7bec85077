"""Pairs up the arguments of compare."""

from collections.abc import Iterator
from typing import Any

from . import _native
from ._numbers import flatten
from ._operand import Pair
from ._readers import read, type_name
from ._trees import MISSING, Path, children, name_of, walk


def make_pairs(actual: Any, expected: Any, others: dict[str, Any], root: str) -> list[Pair]:
    """`others` has the bound, the baseline and the mask. A mask serves all that is nested below."""
    leaves = {role: dict(_leaves(value)) for role, value in others.items()}

    def third(role: str, path: Path, name: str) -> _native.Tensor | None:
        while role == "mask" and path and path not in leaves[role]:
            path = path[:-1]
        value = leaves[role].get(path)
        return None if value is None else _tensor(value, name, role)

    pairs = []
    for path, left, right in walk(actual, expected, _has_number_list):
        if left is None and right is None:
            continue
        name = name_of(path, root)
        if left is MISSING or right is MISSING or left is None or right is None:
            pairs += _unpartnered(path, left, right, root)
            continue
        pairs.append(
            Pair(
                name,
                _tensor(left, name, "actual"),
                _tensor(right, name, "expected"),
                third("bound", path, name),
                baseline=third("baseline", path, name),
                mask=third("mask", path, name),
            )
        )
    whole = [pair for pair in pairs if pair.actual and pair.expected]
    for role, given in others.items():
        if given is not None and whole and all(getattr(pair, role) is None for pair in whole):
            raise _native.InvalidArgumentError(f"{role} must be nested as expected is")
    return pairs


def named_tensors(value: Any) -> dict[str, _native.Tensor]:
    """Those of a nest, under the names that a report gives them. There is at least one."""
    tensors: dict[str, _native.Tensor] = {}
    for path, leaf in _leaves(value):
        if (name := name_of(path)) in tensors:
            raise _native.InvalidArgumentError(f"two tensors would be named {name!r}")
        if leaf is not None:
            tensors[name] = _tensor(leaf, name, "actual")
    if not tensors:
        raise _native.InvalidArgumentError("there are no tensors to compare")
    return tensors


def _has_number_list(*sides: Any) -> bool:
    return any(isinstance(side, list | tuple) and flatten(side) for side in sides)


def _leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    return ((path, leaf) for path, leaf, _ in walk(value, value, _has_number_list))


def _unpartnered(path: Path, actual: Any, expected: Any, root: str) -> list[Pair]:
    """A failing pair for each tensor in the side that exists, and at least one."""
    pairs = []
    for role, side in (("actual", actual), ("expected", expected)):
        for rest, leaf in _leaves(side):
            if leaf is not None and leaf is not MISSING:
                name = name_of(path + rest, root)
                tensor = _tensor(leaf, name, role)
                pairs.append(
                    Pair(name, tensor, None) if side is actual else Pair(name, None, tensor)
                )
    return pairs or [Pair(name_of(path, root), None, None)]


def _tensor(value: Any, name: str, role: str) -> _native.Tensor:
    label = f"tensor {name!r}: {role}"
    if children(value) and not _has_number_list(value):
        raise TypeError(
            f"{label} holds items ({type_name(value)}), and the other side is nested otherwise"
        )
    tensor = read(value, label).tensor
    if tensor is None:
        raise TypeError(f"{label} is on the meta device, and so has no values")
    return tensor
