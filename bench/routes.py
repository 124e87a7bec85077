"""Times the Python package against PyTorch, and file ranges against a stream, on the CPU.

It needs PyTorch, the package, and the folder examples on PYTHONPATH.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from serving import server

import tensorcmp

ROUNDS = 9
Job = Callable[[], object]


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(label: str, ours: Job, other: Job) -> None:
    """Both jobs raise if their answer is wrong. The first round warms up."""
    times = [(seconds(ours), seconds(other)) for _ in range(ROUNDS + 1)][1:]
    ratios = sorted(theirs / mine for mine, theirs in times)
    mine, theirs = (statistics.median(side) for side in zip(*times, strict=True))
    print(
        f"{label}: {statistics.median(ratios):.1f} times as fast ({ratios[0]:.1f} to "
        f"{ratios[-1]:.1f}); {mine:.3f} s against {theirs:.3f} s"
    )


def race_torch(label: str, actual: object, expected: object, calls: int = 1) -> None:
    def repeat(assert_close: Callable[[object, object], None]) -> None:
        for _ in range(calls):
            assert_close(actual, expected)

    race(
        f"assert_close against PyTorch's, {label}",
        lambda: repeat(tensorcmp.assert_close),
        lambda: repeat(torch.testing.assert_close),
    )


def race_stream(programs: Path, actual: torch.Tensor, expected: torch.Tensor) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        server(programs, "cpu", "--allow-dir", folder) as address,
    ):
        files = [f"{folder}/actual.npy", f"{folder}/expected.npy"]
        for file, tensor in zip(files, (actual, expected), strict=True):
            np.save(file, tensor.numpy())
        command = [str(programs / "tensorcmp"), "compare", *files, "--server", address]
        race(
            "file ranges against a stream, 2^26 f32",
            lambda: subprocess.run([*command, "--file-ranges"], check=True, capture_output=True),
            lambda: subprocess.run(command, check=True, capture_output=True),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the two programs")
    programs = parser.parse_args().programs
    torch.manual_seed(0)
    expected = torch.randn(8192, 8192)
    actual = expected / 3 * 3
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
    race_torch("2^26 f32", actual, expected)
    race_torch("2^26 f32, one side transposed", actual.T.contiguous().T, expected)
    race_torch("2^26 f32, both transposed", actual.T, expected.T)
    rows = [list(side.view(-1, 1024)[:10_000]) for side in (actual, expected)]
    race_torch("a list of 10,000 tensors of 4 KiB", rows[0], rows[1])
    race_torch("2,000 calls on 4 KiB", rows[0][0], rows[1][0], 2000)
    race_stream(programs, actual, expected)


if __name__ == "__main__":
    main()
