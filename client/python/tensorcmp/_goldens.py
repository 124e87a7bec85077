"""Checks and updates golden files, which hold a nest of tensors as flat safetensors."""

from pathlib import Path
from typing import Any

from . import _native
from ._client import Client, raise_if_failed
from ._loading import load
from ._masked import Masked, mask_name, mask_of
from ._native import Report
from ._pairs import ExtraOperands, named_leaves, named_tensors
from ._saving import save

Golden = dict[str, _native.Tensor]
_EXTRA_ROLES = ("bound", "baseline", "mask")


def _load(path: Path) -> Golden:
    return {name: tensor.native for name, tensor in load(path).items()}


def _compare(value: Any, golden: Golden, options: dict[str, Any]) -> Report:
    """Flattens the value and its bound, baseline and mask to match the flat golden."""
    named = named_leaves(value)
    actual = {name: leaf for name, (_, leaf) in named.items()}
    expected: dict[str, Any] = dict(golden)
    for name, leaf in actual.items():
        if (hidden := mask_of(leaf)) is None or name not in golden:
            continue
        key = mask_name(name)
        masks = Client().compare({key: hidden}, {key: expected.pop(key, None)}, rule="exact")
        if not masks:
            return masks
        expected[name] = Masked(golden[name], hidden)

    extras = ExtraOperands({role: options.get(role) for role in _EXTRA_ROLES})

    def extra(role: str, name: str) -> Any:
        nested = extras.at(role, named[name][0])
        return extras.at(role, (name,)) if nested is None else nested

    given = [role for role in _EXTRA_ROLES if options.get(role) is not None]
    flat = {role: {name: extra(role, name) for name in named} for role in given}
    return Client().compare(actual, expected, **{"check_dtype": True, **options, **flat})


def check(value: Any, path: Path, options: dict[str, Any]) -> None:
    __tracebackhide__ = True
    report = _compare(value, _load(path), options)
    raise_if_failed(report, [], lambda text: f"{text}\nThe golden is {path}")


def update(value: Any, path: Path, options: dict[str, Any]) -> bool:
    """Returns whether the file had to change. A value that is unfit as a golden fails the test."""
    __tracebackhide__ = True
    tensors = named_tensors(value)
    here = Client(backend="auto")
    try:
        old = _load(path)
        if here.compare(tensors, old, rule="bitwise"):
            return False
        old_shares = _non_finite_shares(here.compare(old, old, rule="bitwise"))
    except _native.Error:  # It is missing or damaged, which is what an update is for.
        old_shares = {}

    refusal = f"The golden {path} was not saved"
    itself = _compare(value, tensors, options | {"name": ""})
    raise_if_failed(
        itself, [], lambda text: f"{text}\n{refusal}, since it would fail against itself"
    )
    for name, share in _non_finite_shares(itself).items():
        if share > old_shares.get(name, max(old_shares.values(), default=1)):
            raise AssertionError(
                f"{refusal}: tensor {name!r} has more NaNs or infinities than before; "
                "if that is right, delete the file first"
            )
    summaries = itself.summaries
    if any(s.element_count for s in summaries) and not any(s.finite_count for s in summaries):
        raise AssertionError(f"{refusal}: no value is finite; assert that directly if it is meant")
    save(path, tensors)
    return True


def _non_finite_shares(report: Report) -> dict[str, float]:
    return {
        s.name: ((s.actual_nan_count or 0) + (s.actual_inf_count or 0)) / (s.element_count or 1)
        for s in report.summaries
    }
