"""Compares dump_layers.py's two files through a server, and checks every figure against NumPy."""

import argparse
import json
import math
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy bf16)
import numpy as np
import numpy.typing as npt
from safetensors.numpy import load_file
from serving import server

Doubles = npt.NDArray[np.float64]
RTOL, ATOL, FRACTION_BITS, MIN_EXPONENT = 1.6e-2, 1e-5, 7, -126  # bf16's.


def metrics(x: Doubles, r: Doubles) -> dict[str, float]:
    d = x - r
    rms, relative = np.sqrt(np.mean(d * d)), np.linalg.norm(d) / np.linalg.norm(r)
    return {
        "mae": float(np.abs(d).mean()),
        "meanError": float(d.mean()),
        "rms": float(rms),
        "normalizedRms": float(rms / np.linalg.norm(r)),
        "relativeL2": float(relative),
        "snrDb": float(-20 * np.log10(relative)),
        "cosine": float(x @ r / (np.linalg.norm(x) * np.linalg.norm(r))),
        "pearson": float(np.corrcoef(x, r)[0, 1]),
    }


def disagreements(summary: dict[str, Any], x: Doubles, r: Doubles) -> Iterator[str]:
    size, allowance = np.abs(x - r), ATOL + RTOL * np.abs(r)
    exponent = np.frexp(np.maximum(np.abs(r), 2.0**MIN_EXPONENT))[1] - 1
    bottoms = {
        "maxAbs": np.ones_like(r),
        "maxRel": np.abs(r),
        "maxSymRel": np.maximum(np.abs(x), np.abs(r)),
        "maxUlp": np.ldexp(1.0, exponent - FRACTION_BITS),
        "worst": allowance,
    }
    for name, bottom in bottoms.items():
        quotients = np.where(size == 0, 0, size / bottom)
        found = float(summary[name]["value"]), int(summary[name]["flatIndex"])
        if found != (float(quotients.max()), int(quotients.argmax())):
            yield name
    wrong = np.flatnonzero(size > allowance)
    listed = [int(element["flatIndex"]) for element in summary.get("mismatches", [])]
    if (int(summary["mismatchCount"]), listed) != (len(wrong), wrong[:10].tolist()):
        yield "mismatches"
    for name, value in metrics(x, r).items():
        slack = 1e-11 * size.mean() if name == "meanError" else 0
        if not math.isclose(float(summary["metrics"][name]), value, rel_tol=1e-11, abs_tol=slack):
            yield name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds tensorcmp")
    parser.add_argument("folder", type=Path, help="the folder that dump_layers.py wrote")
    parser.add_argument("--backend", default="auto", choices=["auto", "cuda", "cpu"])
    args = parser.parse_args()

    files = [args.folder / "bf16.safetensors", args.folder / "f32.safetensors"]
    with server(args.programs, args.backend) as address:
        command = [args.programs / "tensorcmp", "compare", *files, "--server", address]
        run = subprocess.run([*command, "--format=json"], stdout=subprocess.PIPE, check=False)
    if run.returncode not in (0, 1):
        raise SystemExit(run.returncode)

    summaries = {summary["name"]: summary for summary in json.loads(run.stdout)["summaries"]}
    actual, expected = (load_file(file) for file in files)
    faults = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for name in expected:
            x, r = (side[name].astype(np.float64).ravel() for side in (actual, expected))
            faults += [f"{name}: {figure}" for figure in disagreements(summaries[name], x, r)]
    if faults:
        raise SystemExit("\n".join(["These figures disagree with NumPy:", *faults]))
    elements = sum(tensor.size for tensor in expected.values())
    print(f"{len(expected)} layers, {elements:,} elements: every figure agrees with NumPy")


if __name__ == "__main__":
    main()
