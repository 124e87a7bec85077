"""Compares a good and a broken matrix product with their reference, through a server."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from serving import server


def write_outputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    a, b = (random.normal(size=s).astype(np.float32) / 8 for s in ((512, 256), (256, 768)))
    exact = a.astype(np.float64) @ b.astype(np.float64)
    np.save(folder / "reference.npy", exact.astype(np.float32))
    product = a @ b
    np.save(folder / "good.npy", product)
    # The bug: one tile of the kernel stops a step early along the inner dimension.
    product[128:144, 320:336] = a[128:144, :-1] @ b[:-1, 320:336]
    np.save(folder / "broken.npy", product)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds tensorcmp")
    programs = parser.parse_args().programs.resolve()

    with tempfile.TemporaryDirectory() as folder, server(programs) as address:
        write_outputs(Path(folder))
        for output, status in (("good.npy", 0), ("broken.npy", 1)):
            arguments = ["compare", output, "reference.npy", "--rule", "auto", "--explain"]
            arguments += ["--server", address]
            print("\n$ tensorcmp", *arguments, flush=True)
            run = subprocess.run([programs / "tensorcmp", *arguments], cwd=folder, check=False)
            if run.returncode != status:
                raise SystemExit(f"the exit status is {run.returncode}, but should be {status}")


if __name__ == "__main__":
    main()
