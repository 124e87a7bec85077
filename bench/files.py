"""The command on checkpoints and other formats, and the types that take the general loop."""

import functools
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from racing import Contender, race
from rivals import passes

import tensorcmp

_MEMORY_LIMIT_MIB = 64


def _command(name: str, programs: Path, *arguments: object) -> Contender:
    """For files that hold the same values."""
    words = [str(programs / "tensorcmp"), "compare", *map(str, arguments), "--format=json"]

    def is_right(output: bytes) -> bool:
        return bool(json.loads(output)["verdict"] == "VERDICT_PASS")

    return Contender(name, lambda: subprocess.run(words, capture_output=True).stdout, is_right)


def _show_memory(row: str, programs: Path, *arguments: object) -> None:
    """The peak of the pages that belong to no file, sampled every millisecond."""
    peak_mib = 0.0
    words = [str(programs / "tensorcmp"), "compare", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_mib = max(
                [peak_mib, *(int(k) / 1024 for k in re.findall(r"RssAnon:\s*(\d+)", status))]
            )
            time.sleep(0.001)
    if process.returncode != 0:
        raise SystemExit(f"bench: {row} did not pass")
    verdict = "meets" if peak_mib < _MEMORY_LIMIT_MIB else "MISSES"
    print(f"{row:28} {peak_mib:9.1f} MiB beyond mapped files; {verdict} {_MEMORY_LIMIT_MIB}")


def _torch(name: str, make_sides: Callable[[], Any], **options: Any) -> Contender:
    def run() -> bool:
        return passes(torch.testing.assert_close, *make_sides(), **options)

    return Contender(f"{name}torch.testing.assert_close", run, bool)


def race_checkpoint(programs: Path, model_name: str) -> None:
    from safetensors.torch import load_file
    from transformers import AutoModel

    model = AutoModel.from_pretrained(model_name)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save_pretrained(folder, max_shard_size="100MB")
        torch.save(model.state_dict(), folder / "model.pt")
        arguments = folder / "model.pt", folder / "model.safetensors.index.json", "--rule=bitwise"

        def load() -> Any:
            shards = map(load_file, folder.glob("*.safetensors"))
            return torch.load(arguments[0]), functools.reduce(dict.__or__, shards)

        theirs = _torch("loading and ", load, rtol=0, atol=0)
        race("files/checkpoint", _command("ours", programs, *arguments), theirs)
        _show_memory("files/checkpoint", programs, *arguments)


def race_transposed(programs: Path, count: int) -> None:
    """A square whose side is a power of two, which is the worst for the caches."""
    side = int(count**0.5)
    with tempfile.TemporaryDirectory() as name:
        view, dense, copy = (Path(name, file) for file in ("view.pt", "dense.npy", "copy.npy"))
        tensor = torch.rand(side, side).T
        torch.save(tensor, view)
        np.save(dense, tensor := tensor.contiguous())
        np.save(copy, tensor)
        del tensor
        both_dense = _command("two dense .npy files", programs, copy, dense, "--rule=bitwise")
        ours = _command("ours", programs, view, dense, "--rule=bitwise")
        race("files/transposed", ours, both_dense._replace(target=0.2))
        _show_memory("files/transposed", programs, view, dense, "--rule=bitwise")


def race_formats(programs: Path, count: int) -> None:
    values = np.random.default_rng(0).normal(size=(count // 256, 256)).astype(np.float32)
    formats: dict[str, tuple[Callable[..., Any], Callable[..., Any], Any]] = {
        "stored.npz": (np.savez, lambda path: np.load(path)["arr_0"], values),
        "deflated.npz": (np.savez_compressed, lambda path: np.load(path)["arr_0"], values),
        "table.txt": (functools.partial(np.savetxt, fmt="%.9g"), np.loadtxt, values[::8]),
    }
    with tempfile.TemporaryDirectory() as name:
        for file, (save, load, array) in formats.items():
            path, reference = Path(name, file), Path(name, "reference.npy")
            save(path, array)
            np.save(reference, array)

            def sides(load: Any = load, paths: Any = (path, reference)) -> Any:
                return load(paths[0]), np.load(paths[1])

            ours = _command("ours", programs, path, reference)
            race(f"files/{file}", ours, _torch("NumPy's reader and ", sides, check_dtype=False))
            _show_memory(f"files/{file}", programs, path, reference)


def race_general_types(count: int) -> None:
    r = torch.randn(count // 256, 256)

    def run(row: str, actual: Any, expected: Any, theirs: Contender) -> None:
        race(row, Contender("ours", lambda: tensorcmp.compare(actual, expected), bool), theirs)

    z = torch.view_as_complex(r.view(-1, 2))
    near = z * (1 + 3e-7 * torch.rand(z.shape))
    run("types/c64", near, z, _torch("", lambda: (near, z)))
    fnuz = r.to(torch.float8_e4m3fnuz)
    theirs = _torch("widening and ", lambda: (fnuz.float(), r), rtol=2**-3, atol=2**-10)
    run("types/fnuz-f32", fnuz, r, theirs)
    for name, grid in {"tensor": (1, 1), "column": (1, 256), "block": (len(r), 8)}.items():
        scales = 0.06 + 0.01 * torch.rand(grid)

        def spread(scales: Any = scales) -> Any:
            return scales.repeat_interleave(256 // scales.shape[1], 1)

        q = (r / spread()).round().to(torch.int8)

        def dequantize(q: Any = q) -> Any:
            return q * spread(), r

        theirs = _torch("dequantizing and ", dequantize, rtol=0, atol=0.07)
        run(f"types/i8-f32/scale-per-{name}", tensorcmp.Quantized(q, scales), r, theirs)
