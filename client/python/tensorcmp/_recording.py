"""Gathers what a report records of its run, beside the results."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._loading import TensorFile

Shard = tuple[int, int] | str | None


class Recording(NamedTuple):
    policy: bytes | None
    shard: str | None
    labels: list[tuple[str, str]]
    # Each has a role, a path, and whether a manifest stands for it.
    files: list[tuple[str, bytes, bool]]
    notes: list[str]


def make_recording(
    operands: Mapping[str, Any],
    policy: str | os.PathLike[str] | None,
    shard: Shard,
    labels: Mapping[str, object] | None,
) -> Recording:
    recording = Recording(
        None if policy is None else os.fsencode(policy),
        shard if shard is None or isinstance(shard, str) else "/".join(map(str, shard)),
        [(str(key), str(value)) for key, value in labels.items()] if labels else [],
        [],
        [],
    )
    for role, value in operands.items():
        if isinstance(value, TensorFile):
            own, is_manifest = (
                "other" if role == "mask" else role,
                value.format.startswith("manifest"),
            )
            recording.files.extend((own, os.fsencode(path), is_manifest) for path in value.paths)
            recording.notes.extend(value.notes)
    return recording
