"""Implements pip's build backend for a checkout. It makes the wheel with `./dev wheel`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import move

# pip sets these to isolate its own interpreter, and they would mislead the toolchain's.
_PIP_ISOLATION = ("PYTHONPATH", "PYTHONNOUSERSITE")


class UnsupportedOperation(Exception):
    """Tells a front end to build the wheel straight from the checkout."""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _PIP_ISOLATION}
    environment["PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["./dev", "wheel", folder], check=True, env=environment)
        (wheel,) = Path(folder).iterdir()
        move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("tensorcmp has no source archive; build the wheel from a checkout")
