"""Starts the programs in the wheel. It is outside the package, which takes longer to import."""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, which the program and its children would inherit.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    path = os.path.join(os.path.dirname(__file__), "tensorcmp", f"{name}.bin")
    os.execv(path, [name, *sys.argv[1:]])


def command() -> NoReturn:
    _become("tensorcmp")


def server() -> NoReturn:
    _become("tensorcmp-server")
