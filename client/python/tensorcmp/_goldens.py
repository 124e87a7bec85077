"""Golden files: a nest of tensors, saved flat as safetensors."""

import os
from pathlib import Path
from typing import Any

from . import _native
from ._client import Client, conclude
from ._masked import Masked, hidden_in, mask_name
from ._native import Report
from ._pairs import Thirds, named_leaves, named_tensors
from ._saving import save

Golden = dict[str, _native.Tensor]
_THIRDS = ("bound", "baseline", "mask")


def _load(path: Path) -> Golden:
    return dict(_native.read_file(os.fsencode(path)))


def _compare(value: Any, golden: Golden, options: dict[str, Any]) -> Report:
    """A golden is flat, so the value and whatever is nested as it is are flattened to match."""
    named = named_leaves(value)
    actual = {name: leaf for name, (_, leaf) in named.items()}
    expected: dict[str, Any] = dict(golden)
    for name, leaf in actual.items():
        if (hidden := hidden_in(leaf)) is None or name not in golden:
            continue
        key = mask_name(name)
        masks = Client().compare({key: hidden}, {key: expected.pop(key, None)}, rule="exact")
        if not masks:
            return masks
        expected[name] = Masked(golden[name], hidden)

    thirds = Thirds({role: options.get(role) for role in _THIRDS})

    def third(role: str, name: str) -> Any:
        nested = thirds.at(role, named[name][0])
        return thirds.at(role, (name,)) if nested is None else nested

    flat = {
        role: {name: third(role, name) for name in named}
        for role in _THIRDS
        if options.get(role) is not None
    }
    return Client().compare(actual, expected, **{"check_dtype": True, **options, **flat})


def check(value: Any, path: Path, options: dict[str, Any]) -> None:
    __tracebackhide__ = True
    report = _compare(value, _load(path), options)
    conclude(report, [], lambda text: f"{text}\nThe golden is {path}")


def update(value: Any, path: Path, options: dict[str, Any]) -> bool:
    """Returns whether the file had to change. A value that is no fit golden fails the test."""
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
    conclude(itself, [], lambda text: f"{text}\n{refusal}, since it would fail against itself")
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
