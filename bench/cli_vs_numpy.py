"""Times the whole `tensorcmp compare` process against numpy.testing.assert_allclose, in turns.

./dev run python bench/cli_vs_numpy.py build/bin/tensorcmp
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} (from {min(values):.3f} to {max(values):.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tensorcmp")
    parser.add_argument("--log2-size", type=int, default=26)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()

    random = np.random.default_rng(0)
    exact = random.normal(size=2**args.log2_size)
    expected = exact.astype(np.float32)
    actual = (exact * (1 + 1e-7 * random.normal(size=exact.size))).astype(np.float32)
    worst_index = int(np.argmax(np.abs(actual - expected)))

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "actual.npy"), Path(folder, "expected.npy")]
        np.save(files[0], actual)
        np.save(files[1], expected)
        command = [args.tensorcmp, "compare", *files, "--format=json"]
        for _ in range(args.rounds):
            start = time.perf_counter()
            output = subprocess.run(command, check=True, capture_output=True).stdout
            middle = time.perf_counter()
            np.testing.assert_allclose(actual, expected, rtol=1.3e-6, atol=1e-5)
            theirs.append(time.perf_counter() - middle)
            ours.append(middle - start)
            if int(json.loads(output)["summaries"][0]["maxAbs"]["flatIndex"]) != worst_index:
                raise SystemExit("tensorcmp and NumPy disagree on the largest error's index")

    print(f"2^{args.log2_size} f32 pairs, median of {args.rounds} rounds, NumPy {np.__version__}")
    print(f"tensorcmp compare, seconds: {spread(ours)}")
    print(f"assert_allclose, seconds:   {spread(theirs)}")
    print(
        f"times as fast:              {spread([b / a for a, b in zip(ours, theirs, strict=True)])}"
    )


if __name__ == "__main__":
    main()
