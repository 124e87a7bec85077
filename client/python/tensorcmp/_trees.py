"""Walks nested sequences, mappings and dataclasses side by side."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Path = tuple[Any, ...]

# This stands in for an item under a key that only the other container has.
MISSING = object()


def name_of(path: Path, root: str = "") -> str:
    """Returns a name such as layer.0.weight for a top-level key, or outputs[1]['keys'] below."""
    if not root and path and isinstance(path[0], str):
        root, path = path[0], path[1:]
    for key in path:
        root = f"{root}[{key!r}]"
    return root.encode(errors="backslashreplace").decode() or "tensor"


def children(value: Any) -> tuple[type, Mapping[Any, Any]] | None:
    """Returns a container's kind and its items by key. Only containers of one kind pair up."""
    if hasattr(value, "__dlpack__"):  # This usual case skips the much slower tests below.
        return None
    if isinstance(value, Mapping):
        return Mapping, value
    if isinstance(value, Sequence) and not isinstance(value, str):
        return Sequence, dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not hasattr(value, "__cuda_array_interface__"):
        fields = [field.name for field in dataclasses.fields(value) if field.compare]
        return type(value), {name: getattr(value, name) for name in fields}
    return None


def walk(
    actual: Any, expected: Any, is_leaf: Callable[[Any, Any], bool], path: Path = ()
) -> Iterator[tuple[Path, Any, Any]]:
    """Yields the leaves in expected's order, and then those that only actual has."""
    left = None if is_leaf(actual, expected) else children(actual)
    right = left and children(expected)
    if left is None or right is None or left[0] is not right[0]:
        yield path, actual, expected
        return
    for key in dict.fromkeys([*right[1], *left[1]]):
        items = left[1].get(key, MISSING), right[1].get(key, MISSING)
        yield from walk(*items, is_leaf, (*path, key))
