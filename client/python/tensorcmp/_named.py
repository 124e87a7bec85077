"""Prepares the arguments of compare for the command's way of pairing, which goes by names."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._layers import Patterns
from ._loading import TensorFile
from ._pairs import named_tensors

Named = list[tuple[str, _native.Tensor]]
NameMap = Mapping[str, str] | str | os.PathLike[str] | None


class PairingOptions(NamedTuple):
    """These are compare's arguments of the same names."""

    include: Patterns = ()
    exclude: Patterns = ()
    rename: Mapping[str, str] | None = None
    name_map: NameMap = None
    by_position: bool = False
    permute: str | Sequence[int] | None = None
    reshape: bool = False


class NamedSides(NamedTuple):
    actual: Named
    expected: Named
    bound: Named
    baseline: Named
    mask: Named
    include: list[str]
    exclude: list[str]
    renames: list[tuple[str, str]]
    name_map: list[tuple[str, str]] | bytes
    by_position: bool
    permute: str
    reshape: bool
    allow_missing: bool
    pairs_lone_tensors: bool


def as_list(texts: Patterns) -> list[str]:
    items = [texts] if isinstance(texts, str) else list(texts)
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{texts!r} is not a string or a list of strings")
    return items


def name_sides(
    operands: Mapping[str, Any], root: str, options: PairingOptions, allow_missing: bool
) -> NamedSides:
    """`operands` has the first five fields, as they were given."""

    def named(role: str) -> Named:
        value = operands[role]
        if isinstance(value, TensorFile):
            if not value:
                raise _native.InvalidArgumentError(f"{value.paths[0]}: it holds no tensors")
            return [(name, tensor.native) for name, tensor in value.items()]
        return [] if value is None else list(named_tensors(value, root).items())

    def has_own_names(value: Any) -> bool:
        if isinstance(value, TensorFile):
            return value.format.endswith("folder")
        return isinstance(value, Mapping)

    names, order = options.name_map or {}, options.permute
    return NamedSides(
        named("actual"),
        named("expected"),
        named("bound"),
        named("baseline"),
        named("mask"),
        as_list(options.include),
        as_list(options.exclude),
        _text_pairs("rename", options.rename or {}),
        os.fsencode(names)
        if isinstance(names, str | os.PathLike)
        else _text_pairs("name_map", names),
        bool(options.by_position),
        order if isinstance(order, str) else ",".join(map(str, order or ())),
        bool(options.reshape),
        bool(allow_missing),
        not all(has_own_names(operands[side]) for side in ("actual", "expected")),
    )


def _text_pairs(argument: str, mapping: Mapping[str, str]) -> list[tuple[str, str]]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"{argument} must be a mapping from strings to strings")
    return list(zip(as_list(list(mapping)), as_list(list(mapping.values())), strict=True))
