"""What the CLI adds on a terminal."""

import contextlib
import os
import pty
import signal
import subprocess
import time

import numpy as np
import pytest


def read_all(terminal):
    shown = b""
    with contextlib.suppress(OSError):  # Raised once the other end has closed.
        while more := os.read(terminal, 4096):
            shown += more
    return shown


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_and_progress(programs, tmp_path, no_colour):
    for name in ("x.npy", "r.npy"):
        np.save(tmp_path / name, np.zeros(10))
    socket = tmp_path / "socket"
    server_command = [programs / "tensorcmp-server", "--backend=cpu", f"--listen=unix:{socket}"]
    command = [programs / "tensorcmp", "compare", "x.npy", "r.npy", f"--server=unix:{socket}"]
    ours, theirs = pty.openpty()
    with subprocess.Popen(server_command, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"listening" in line for line in server.stderr)
            # A server that pauses makes the work long.
            server.send_signal(signal.SIGSTOP)
            environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
            client = subprocess.Popen(
                command, cwd=tmp_path, stdout=theirs, stderr=theirs, env=environment
            )
            time.sleep(2)
            server.send_signal(signal.SIGCONT)
            assert client.wait(60) == 0
        finally:
            server.kill()
    os.close(theirs)
    bar, _, report = read_all(ours).rpartition(b"\r\x1b[K")
    assert b"comparing [####" in bar
    assert report.startswith(b"PASS" if no_colour else b"\x1b[1;32mPASS")
