"""Golden files: a nest of tensors, saved flat as safetensors."""

import os
from pathlib import Path
from typing import Any

from . import _native
from ._client import Client, conclude
from ._pairs import named_tensors
from ._saving import save


def _load(path: Path) -> dict[str, _native.Tensor]:
    return dict(_native.read_file(os.fsencode(path)))


def check(value: Any, path: Path, options: dict[str, Any]) -> None:
    __tracebackhide__ = True
    options.setdefault("check_dtype", True)
    report = Client().compare(named_tensors(value), _load(path), **options)
    conclude(report, [], lambda text: f"{text}\nThe golden is {path}")


def update(value: Any, path: Path) -> bool:
    """Returns whether the file had to change."""
    tensors = named_tensors(value)
    try:
        if Client(backend="auto").compare(tensors, _load(path), rule="bitwise"):
            return False
    except _native.Error:  # It is missing or damaged, which is what an update is for.
        pass
    save(path, tensors)
    return True
