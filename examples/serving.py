"""Runs a tensorcmp-server for as long as an example needs it."""

import contextlib
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def server(programs: Path, backend: str = "auto", *flags: str, listen: str = "") -> Iterator[str]:
    """Yields the address of a new server, and prints its start-up log."""
    with tempfile.TemporaryDirectory() as folder:
        address = listen or f"unix:{folder}/socket"
        command = [str(programs / "tensorcmp-server"), "--listen", address, "--backend", backend]
        with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as process:
            # A line follows for every call, and none may fill the pipe.
            drain = threading.Thread(target=list, args=[process.stderr], daemon=True)
            try:
                for line in process.stderr or []:
                    print(line, end="", file=sys.stderr)
                    if "listening on " in line:
                        break
                else:
                    raise SystemExit("the server did not start")
                drain.start()
                yield line.split()[-1]
            finally:
                process.terminate()
                if drain.is_alive():
                    drain.join()
