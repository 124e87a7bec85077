import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def ones(tmp_path):
    """Two equal files."""
    paths = [tmp_path / "same.npy", tmp_path / "ones.npy"]
    for path in paths:
        np.save(path, np.ones(1000, np.float32))
    return paths


@pytest.fixture
def grpcurl():
    def run(*arguments):
        command = [os.environ["GRPCURL"], "-max-time=60", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    return run
