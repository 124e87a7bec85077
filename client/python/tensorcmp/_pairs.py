"""Pairs up the arguments of compare."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from . import _native
from ._buffers import is_buffer
from ._masked import mask_name, mask_of, unmask
from ._numbers import flatten
from ._operand import Pair
from ._readers import read, type_name
from ._transforms import unwrap
from ._trees import MISSING, Path, children, name_of, walk


class ExtraOperands:
    """Looks up the bound, baseline and mask by path. A mask covers all that is nested below it."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._leaves = {r: dict(leaves(value)) for r, value in given.items() if value is not None}
        self._unused = set(self._leaves)

    def at(self, role: str, path: Path) -> Any:
        """Returns None if the tensor at `path` has no operand in that role."""
        own = self._leaves.get(role, {})
        while role == "mask" and path and path not in own:
            path = path[:-1]
        if (value := own.get(path)) is not None:
            self._unused.discard(role)
        return value

    def check_used(self) -> None:
        if self._unused:
            raise _native.InvalidArgumentError(f"{min(self._unused)} must be nested as expected is")


def make_pairs(actual: Any, expected: Any, others: dict[str, Any], root: str) -> list[Pair]:
    """`others` has the bound, the baseline and the mask."""
    extras = ExtraOperands(others)
    pairs = []
    for path, left, right in walk(actual, expected, is_one_tensor):
        if left is None and right is None:
            continue
        if left is MISSING or right is MISSING or left is None or right is None:
            pairs += _unpartnered(path, left, right, root)
        else:
            pairs += _partnered(name_of(path, root), left, right, partial(extras.at, path=path))
    if any(pair.actual and pair.expected for pair in pairs):
        extras.check_used()
    return pairs


def drop_unpartnered(pairs: list[Pair]) -> list[str]:
    """Removes the pairs that lack a side, and returns the notes for the report."""
    notes = []
    for side, other in (("actual", "expected"), ("expected", "actual")):
        names = [
            repr(pair.name) for pair in pairs if getattr(pair, side) and not getattr(pair, other)
        ]
        if names:
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            notes.append(f"left out what only {side} has: {', '.join(names[:5])}{more}")
    pairs[:] = [pair for pair in pairs if pair.actual and pair.expected]
    if not pairs:
        raise _native.InvalidArgumentError("no tensor has a partner, so nothing is left to compare")
    return notes


def named_leaves(value: Any, root: str = "") -> dict[str, tuple[Path, Any]]:
    """Returns a nest's leaves under the names that a report gives them. There is at least one."""
    named: dict[str, tuple[Path, Any]] = {}
    for path, leaf in leaves(value):
        if leaf is not None:
            _add_unique(named, name_of(path, root), (path, leaf))
    if not named:
        raise _native.InvalidArgumentError("there are no tensors to compare")
    return named


def named_tensors(value: Any, root: str = "") -> dict[str, _native.Tensor]:
    """Returns the tensors to save. A masked array gives its mask, and zeros for hidden values."""
    tensors: dict[str, _native.Tensor] = {}
    for name, (_, leaf) in named_leaves(value, root).items():
        hidden = mask_of(leaf)
        _add_unique(
            tensors, name, tensor_of(leaf if hidden is None else leaf.filled(0), name, "actual")
        )
        if hidden is not None:
            _add_unique(tensors, mask_name(name), tensor_of(hidden, name, "mask"))
    return tensors


def _add_unique(named: dict[str, Any], name: str, value: Any) -> None:
    if name in named:
        raise _native.InvalidArgumentError(f"two tensors would be named {name!r}")
    named[name] = value


def _partnered(name: str, actual: Any, expected: Any, extra: Callable[[str], Any]) -> list[Pair]:
    def optional(role: str, value: Any) -> _native.Tensor | None:
        return None if value is None else tensor_of(value, name, role)

    actual, expected, bound, baseline = unwrap(actual, expected, extra("bound"), extra("baseline"))
    sides = unmask(name, actual, expected)
    pair = Pair(
        name,
        tensor_of(sides.actual, name, "actual"),
        tensor_of(sides.expected, name, "expected"),
        optional("bound", bound),
        baseline=optional("baseline", baseline),
        mask=optional("mask", sides.combined_with(extra("mask"))),
    )
    return [pair, sides.difference] if sides.difference else [pair]


def is_one_tensor(*sides: Any) -> bool:
    """Returns whether a side is a sequence that counts as a tensor, and not as a nest."""
    return any(
        flatten(side)
        if isinstance(side, list | tuple)
        else isinstance(side, Sequence) and is_buffer(side)
        for side in sides
    )


def leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    return ((path, leaf) for path, leaf, _ in walk(value, value, is_one_tensor))


def _unpartnered(path: Path, actual: Any, expected: Any, root: str) -> list[Pair]:
    """Returns a failing pair for each tensor in the side that exists, and at least one."""
    pairs = []
    for role, side in (("actual", actual), ("expected", expected)):
        for rest, leaf in leaves(side):
            if leaf is not None and leaf is not MISSING:
                name = name_of(path + rest, root)
                tensor = tensor_of(leaf if mask_of(leaf) is None else leaf.data, name, role)
                sides = (tensor, None) if side is actual else (None, tensor)
                pairs.append(Pair(name, *sides))
    return pairs or [Pair(name_of(path, root), None, None)]


def tensor_of(value: Any, name: str, role: str) -> _native.Tensor:
    label = f"tensor {name!r}: {role}"
    if not is_one_tensor(value) and children(value):
        raise TypeError(
            f"{label} holds items ({type_name(value)}), and the other side is nested otherwise"
        )
    tensor = read(value, label).tensor
    if tensor is None:
        raise TypeError(f"{label} is on the meta device, and so has no values")
    return tensor
