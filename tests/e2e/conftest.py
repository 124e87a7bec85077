import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def ones(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones(1000, np.float32))
    return tmp_path / "ones.npy"


@pytest.fixture
def grpcurl():
    def run(*arguments):
        command = [os.environ["GRPCURL"], "-max-time=60", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    return run
