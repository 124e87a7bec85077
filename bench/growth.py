"""The command's time and memory on ten times the input, and on input past its limits."""

import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import tensorcmp

# A child's peak memory starts at its parent's, so the parent must be a small process.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, file=sys.stderr)
"""
_SIDES = ["x.safetensors", "r.safetensors"]
_EVERY_FORMAT = ["--json=r.json", "--junit=r.xml", "--csv=r.csv", "--html=r.html"]

# Writes the files for a size into a folder, and returns the arguments that compare them.
Prepare = Callable[[Path, int], list[str]]


class _Cost(NamedTuple):
    seconds: float
    mib: float


def _names(count: int) -> list[str]:
    return [f"model.layers.{n // 10}.self_attn.q_proj.output{n % 10}" for n in range(count)]


def _save_failing(folder: Path, names: list[str], size: int = 64) -> None:
    values = np.random.default_rng(0).standard_normal((2, len(names), size), np.float32)
    for path, side in zip(_SIDES, (values[0] + values[1] / 10, values[0]), strict=True):
        tensorcmp.save(folder / path, dict(zip(names, side, strict=True)))


def _failing_tensors(folder: Path, count: int) -> list[str]:
    _save_failing(folder, _names(count))
    return [*_SIDES, *_EVERY_FORMAT]


def _long_name(folder: Path, length: int) -> list[str]:
    _save_failing(folder, [*_names(5000), "n" * length])
    return _SIDES


def _mismatches(folder: Path, count: int) -> list[str]:
    _save_failing(folder, ["y"], count)
    return [*_SIDES, "--list-mismatches=all", *_EVERY_FORMAT]


def _policy(folder: Path, count: int) -> list[str]:
    _save_failing(folder, _names(count))
    sections = (f'[[tensors]]\nmatch = "{name}"\natol = 1e-3\n' for name in _names(count))
    (folder / "policy.toml").write_text("version = 1\n" + "".join(sections))
    return [*_SIDES, "--policy=policy.toml"]


def _deflated_views(folder: Path, count: int) -> list[str]:
    rows = dict(zip(_names(count), torch.rand(count, 1024), strict=True))
    torch.save(rows, folder / "stored.pt")
    with (
        zipfile.ZipFile(folder / "stored.pt") as stored,
        zipfile.ZipFile(folder / "x.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as deflated,
    ):
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name))
    tensorcmp.save(folder / _SIDES[1], {name: row + 1 for name, row in rows.items()})
    return ["x.pt", _SIDES[1]]


def _too_many_tensors(folder: Path, count: int) -> list[str]:
    entry = json.dumps({"dtype": "U8", "shape": [0], "data_offsets": [0, 0]})
    header = ("{" + ",".join(f'"{n}":{entry}' for n in range(count)) + "}").encode()
    for path in _SIDES:
        (folder / path).write_bytes(len(header).to_bytes(8, "little") + header)
    return _SIDES


def _dotted_key(folder: Path, parts: int) -> list[str]:
    _save_failing(folder, ["y"])
    (folder / "policy.toml").write_text("version = 1\n" + "a." * parts + "a = 1\n")
    return [*_SIDES, "--policy=policy.toml"]


def _measure(programs: Path, prepare: Prepare, size: int, status: int) -> _Cost:
    with tempfile.TemporaryDirectory() as folder:
        words = [str(programs.resolve() / "tensorcmp"), "compare", *prepare(Path(folder), size)]
        run = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
    found, seconds, kib = run.stderr.split()[-3:]
    if int(found) != status or (status == 2 and "limit" not in run.stderr):
        raise SystemExit(f"bench: {' '.join(words)} ended with {run.stderr}")
    return _Cost(float(seconds), int(kib) / 1024)


def measure_growth(programs: Path, shrink: int) -> None:
    """Each figure is of one run."""
    rows: list[tuple[str, Prepare, int]] = [
        ("failing-tensors", _failing_tensors, 10_000),
        ("long-name", _long_name, 400),
        ("mismatches", _mismatches, 200_000),
        ("policy", _policy, 10_000),
        ("deflated-views", _deflated_views, 5000),
    ]
    for name, prepare, usual in rows:
        size = max(usual >> shrink, 2)
        small, large = (_measure(programs, prepare, n, status=1) for n in (size, 10 * size))
        time, memory = large.seconds / small.seconds, large.mib / small.mib
        print(
            f"{'growth/' + name:28} {large.seconds:9.2f} s and {large.mib:.0f} MiB "
            f"at {10 * size:,}: {time:.1f} and {memory:.1f} times those at {size:,}; "
            f"{'meets' if max(time, memory) <= 12 else 'MISSES'} 12",
            flush=True,
        )
    for name, prepare, size in [
        ("too-many-tensors", _too_many_tensors, 2**20 + 1),
        ("dotted-key", _dotted_key, 400_000),
    ]:
        cost = _measure(programs, prepare, size, status=2)
        print(
            f"{'refusal/' + name:28} {cost.seconds:9.2f} s and {cost.mib:.0f} MiB; "
            f"{'meets' if cost.seconds <= 10 and cost.mib <= 1024 else 'MISSES'} 10 s and 1 GiB"
        )
