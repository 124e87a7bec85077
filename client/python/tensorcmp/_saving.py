"""Writes a nest of tensors to a file."""

import os
from pathlib import Path
from typing import Any

from . import _native
from ._pairs import named_tensors


def save(path: str | os.PathLike[str], tensors: Any) -> None:
    """Saves a nest of tensors as safetensors, under the names that a report gives them.

    Unlike the safetensors library, it keeps their order, which finding the first bad layer needs.
    """
    named = named_tensors(tensors)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    _native.write_safetensors(os.fsencode(path), list(named.items()))
